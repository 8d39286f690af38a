package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

var toSeven = regexp.MustCompile(`^(?:([0-7])-)?7(?:/([1-9]))?$`)

// withoutSeven spells out the weekdays that end at 7: crontab's other Sunday, which the library refuses.
func withoutSeven(weekdays string) string {
	var days []string
	for item := range strings.SplitSeq(weekdays, ",") {
		m := toSeven.FindStringSubmatch(item)
		if m == nil {
			days = append(days, item)
			continue
		}
		for day := cmp.Or(m[1], "7")[0] - '0'; day <= 7; day += cmp.Or(m[2], "1")[0] - '0' {
			days = append(days, fmt.Sprint(day%7))
		}
	}
	return strings.Join(days, ",")
}

// parseCron reads a crontab's five fields, or a name such as @daily. The result knows no zone.
func parseCron(text string) (cron.Schedule, error) {
	fields := strings.Fields(text)
	if strings.Contains(text, "=") || strings.Contains(text, "@every") {
		return nil, errors.New(`write five fields, such as "0 2 * * *", and any zone under timezone`)
	} else if len(fields) == 5 {
		fields[4] = withoutSeven(fields[4])
	}
	parsed, err := cron.ParseStandard(strings.Join(fields, " "))
	if err != nil {
		return nil, fmt.Errorf(`%w: write minute, hour, day, month and weekday, such as "0 2 * * *"`, err)
	}
	if len(fields) == 5 && (fields[2][0] == '*' || fields[4][0] == '*') {
		parsed.(*cron.SpecSchedule).Dom |= 1 << 63 // the library's mark of a star: to crontab, */2 is one too
	}
	if parsed.Next(time.Unix(0, 0).UTC()).IsZero() {
		return nil, errors.New("no date fits it")
	}
	return parsed, nil
}

func parseZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" { // servers may differ in that
		return nil, fmt.Errorf("unknown time zone %q: use an IANA name, such as Europe/Paris", name)
	}
	return zone, nil
}
