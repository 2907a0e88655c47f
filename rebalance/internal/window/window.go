// Package window reads and evaluates weekly time windows.
package window

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const (
	daysPerWeek   = 7
	minutesPerDay = 24 * 60
)

// Window is a span of wall-clock time that recurs each week. The zero Window contains no time.
type Window struct {
	text string
	// days are the days on which it opens; it may close on the next.
	days [daysPerWeek]bool
	// opens and closes are minutes after midnight.
	opens, closes int
	zone          *time.Location
}

var (
	spacedSeparator = regexp.MustCompile(`\s*([,-])\s*`)
	hoursPattern    = regexp.MustCompile(`^(\d\d?):([0-5]\d)-(\d\d?):([0-5]\d)$`)
)

// Parse reads "[days] [hours] [zone]", such as "Mon-Fri 22:00-06:00 Europe/Berlin".
// The defaults are every day, all day and UTC, but days or hours must be given.
func Parse(text string) (Window, error) {
	fields := strings.Fields(spacedSeparator.ReplaceAllString(text, "$1"))
	w := Window{text: strings.Join(fields, " "), closes: minutesPerDay, zone: time.UTC}
	if err := w.read(fields); err != nil {
		return Window{}, fmt.Errorf(`window %q: %w (a window looks like "Mon-Fri 22:00-06:00 Europe/Berlin")`, text, err)
	}
	return w, nil
}

// ParseList reads windows that are separated by semicolons or line breaks.
func ParseList(list string) ([]Window, error) {
	var windows []Window
	for line := range strings.Lines(strings.ReplaceAll(list, ";", "\n")) {
		text := strings.TrimSpace(line)
		if text == "" {
			continue
		}
		w, err := Parse(text)
		if err != nil {
			return nil, err
		}
		windows = append(windows, w)
	}
	return windows, nil
}

func (w *Window) read(fields []string) (err error) {
	if len(fields) == 0 {
		return errors.New("it is empty")
	}
	days := "Sun-Sat"
	if !startsWithDigit(fields[0]) {
		days, fields = fields[0], fields[1:]
	}
	if err := w.readDays(days); err != nil {
		return err
	}
	if len(fields) > 0 && startsWithDigit(fields[0]) {
		if err := w.readHours(fields[0]); err != nil {
			return err
		}
		fields = fields[1:]
	}
	switch {
	case len(fields) == 0:
		return nil
	case len(fields) > 1:
		return fmt.Errorf("%q is not one time zone", strings.Join(fields, " "))
	case fields[0] == "Local":
		return errors.New("the zone Local differs from one machine to the next; name the zone")
	}
	if w.zone, err = time.LoadLocation(fields[0]); err != nil {
		return fmt.Errorf("%q is not an IANA time zone", fields[0])
	}
	return nil
}

func startsWithDigit(field string) bool { return unicode.IsDigit(rune(field[0])) }

func (w *Window) readDays(list string) error {
	for item := range strings.SplitSeq(list, ",") {
		firstName, lastName, isRange := strings.Cut(item, "-")
		if !isRange {
			lastName = firstName
		}
		day, err := parseDay(firstName)
		if err != nil {
			return err
		}
		last, err := parseDay(lastName)
		if err != nil {
			return err
		}
		for ; day != last; day = (day + 1) % daysPerWeek {
			w.days[day] = true
		}
		w.days[last] = true
	}
	return nil
}

// parseDay takes a day's English name, or its first three letters or more.
func parseDay(name string) (time.Weekday, error) {
	for day := range time.Weekday(daysPerWeek) {
		if len(name) >= 3 && strings.HasPrefix(strings.ToLower(day.String()), strings.ToLower(name)) {
			return day, nil
		}
	}
	return 0, fmt.Errorf("%q is not a day of the week", name)
}

func (w *Window) readHours(hours string) error {
	parts := hoursPattern.FindStringSubmatch(hours)
	if parts == nil {
		return fmt.Errorf("%q is not HH:MM-HH:MM", hours)
	}
	w.opens, w.closes = minutes(parts[1], parts[2]), minutes(parts[3], parts[4])
	if w.opens >= minutesPerDay || w.closes > minutesPerDay {
		return fmt.Errorf("%q is not within 00:00-24:00", hours)
	}
	if w.opens == w.closes {
		return fmt.Errorf("%q could mean never or always; write 00:00-24:00 for a whole day", hours)
	}
	return nil
}

// minutes takes digits that hoursPattern has matched.
func minutes(hour, minute string) int {
	h, _ := strconv.Atoi(hour)
	m, _ := strconv.Atoi(minute)
	return h*60 + m
}

// Contains reports whether the window is open at t. It goes by the clock on the
// wall, so an hour that daylight saving skips is never in it, and one that is
// repeated is in it twice.
func (w Window) Contains(t time.Time) bool {
	if w.zone == nil {
		return false
	}
	t = t.In(w.zone)
	today, minute := t.Weekday(), t.Hour()*60+t.Minute()
	if w.opens < w.closes {
		return w.days[today] && w.opens <= minute && minute < w.closes
	}
	yesterday := (today + daysPerWeek - 1) % daysPerWeek
	return w.days[today] && minute >= w.opens || w.days[yesterday] && minute < w.closes
}

// String returns the window in a form that Parse reads.
func (w Window) String() string { return w.text }
