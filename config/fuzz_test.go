package config

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func FuzzDurationsAndRatesReadBack(f *testing.F) {
	for _, text := range []string{"1h 30M", "1.5d", "1e300d", "10/m", "100 / 15m", "0/s", "9223372036854775808/s"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var d, d2 duration
		if d.UnmarshalText([]byte(text)) == nil {
			if again, _ := d.MarshalText(); d <= 0 || d2.UnmarshalText(again) != nil || d2 != d {
				t.Fatalf("%q gives %v, and then %v", text, d, d2)
			}
		}
		var r, r2 rate
		if r.UnmarshalText([]byte(text)) == nil {
			again, _ := r.MarshalText()
			if r.Per <= 0 || r2.UnmarshalText(again) != nil || r2 != r || !strings.Contains(strings.ReplaceAll(text, " ", ""), fmt.Sprint(r.Calls)) {
				t.Fatalf("%q gives %v, and then %v", text, r, r2)
			}
		}
	})
}

func FuzzCronMovesOn(f *testing.F) {
	for _, text := range []string{"0 2 * * *", "*/5 1-3 */2 jan,feb 5-7", "@daily", "0 0 30 2 *", "TZ=x"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
		if schedule, err := parseCron(text); err == nil {
			if next := schedule.Next(now); !next.After(now) || next.Second() != 0 {
				t.Fatalf("%q is next due at %v", text, next)
			}
		}
	})
}

func FuzzWeekdaysAgreeWithCrontab(f *testing.F) {
	f.Add(uint8(5), uint8(7), uint8(0))
	f.Add(uint8(7), uint8(7), uint8(0))
	f.Add(uint8(1), uint8(7), uint8(1))
	f.Fuzz(func(t *testing.T, from, to, step uint8) {
		from, to, step = min(from%8, to%8), max(from%8, to%8), 1+step%7
		text := strings.TrimSuffix(fmt.Sprintf("0 0 * * %d-%d/%d", from, to, step), "/1")
		schedule, err := parseCron(text)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		var got, want [7]bool
		for day, at := from, time.Unix(0, 0).UTC(); day <= to; day += step {
			at = schedule.Next(at)
			got[at.Weekday()], want[day%7] = true, true
		}
		if got != want {
			t.Fatalf("%q fires on %v, want %v", text, got, want)
		}
	})
}

func FuzzValuesAreNeverExpanded(f *testing.F) {
	f.Add("a ${B:-c} $${A} ${", "${A}")
	f.Fuzz(func(t *testing.T, text, value string) {
		v := variables{values: map[string]string{"A": value}}
		var used []string
		got, err := v.expand(" ${A} ", func(s string) { used = append(used, s) })
		if err != nil || got != " "+value+" " || !slices.Equal(used, []string{value}) {
			t.Fatalf("%q gives %q, %v", value, got, err)
		}
		escaped := reference.ReplaceAllString(text, "$$$0")
		if got, err := v.expand(escaped, func(string) {}); !strings.Contains(text, "$$") && (err != nil || got != text) {
			t.Fatalf("%q gives %q, %v", escaped, got, err)
		}
	})
}
