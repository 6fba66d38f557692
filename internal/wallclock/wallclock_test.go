package wallclock

import (
	"testing"
	"time"
	_ "time/tzdata"
)

func TestNext(t *testing.T) {
	zone, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	// The clocks go forward that night.
	now := time.Date(2030, time.March, 30, 22, 0, 0, 0, zone)
	for value, want := range map[string]time.Duration{
		"07:00": 8 * time.Hour, "7:00": 8 * time.Hour, "7 AM": 8 * time.Hour, "11:30pm": 90 * time.Minute, "22:00": 23 * time.Hour,
		"22:00:05": 5 * time.Second, "1h30m": 90 * time.Minute, "25:00": 0, "7": 0, "0s": 0, "-1h": 0, "": 0,
	} {
		if at, err := Next(value, now); (err != nil) != (want == 0) || err == nil && at.Sub(now) != want {
			t.Errorf("%q is %s (%v), want in %s", value, at, err, want)
		}
	}
}
