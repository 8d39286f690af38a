#!/bin/busybox sh
# The machine's first process. If it ends, the kernel panics and QEMU exits.
set -e
/bin/busybox --install -s /bin
export PATH=/bin
mount -t devtmpfs dev /dev
mount -t proc proc /proc
# Kernels differ in which module needs which, so they are tried until the devices appear.
tries=0
until [ -e /dev/vda ] && [ -e /dev/vport*p2 ]; do
  [ $((tries += 1)) -le 500 ] || { echo "The kernel lacks virtio drivers."; reboot -f; }
  for module in /modules/*; do
    ! insmod "$module" 2>/dev/null || rm "$module"
  done
  usleep 10000
done

mount -t tmpfs -o size=100% tmp /tmp
head -c "$archive_size" /dev/vda | tar -xo -C /
unset archive_size
. /.job/settings
if ip link set eth0 up 2>/dev/null; then
  # With its own loopback down, 127.0.0.1 is the host's, as in the other sandboxes.
  echo 1 >/proc/sys/net/ipv4/conf/eth0/route_localnet
  ip address add 10.0.2.15/24 dev eth0
  ip route add default via 10.0.2.2
  echo nameserver 10.0.2.3 >/etc/resolv.conf
else
  ip link set lo up
fi

# A port can be opened only once, so a pipe stands in for it as /dev/stdout or /dev/stderr.
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
mkfifo /.job/1 /.job/2
for n in 1 2; do
  port=$(echo /dev/vport*p$n)
  dd bs=32k if=/.job/$n of="$port" 2>/dev/null &
done
status=0
sh -c 'echo 1000 >/proc/self/oom_score_adj; exec sh /.job/script' >/.job/1 2>/.job/2 || status=$?
grep -ls 1000 /proc/[0-9]*/oom_score_adj | cut -d/ -f3 | xargs -r kill -9 || true
wait

if [ -n "$dir" ]; then
  tar -cf /dev/vda -C "$dir" .
  sync
fi
echo "agentos-status $status."
stty onlcr # waits until the console has sent that
reboot -f
