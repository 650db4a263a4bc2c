// Package text holds the small pieces of wording that messages share.
package text

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// DayAndTime is the layout of a window's start or end.
const DayAndTime = "Mon 2 Jan 15:04 MST"

// The distance of two names costs the product of their lengths.
const longestCompared = 200

// Nearest returns the name most like the given one; empty when there are no names.
func Nearest(given string, names []string) string {
	given = strings.ToLower(given[:min(len(given), longestCompared)])
	nearest, least := "", 0
	for _, name := range names {
		lower := strings.ToLower(name)
		distance := levenshtein.ComputeDistance(given, lower)
		if distance == 2 && slices.Equal(letters(given), letters(lower)) {
			distance = 1 // two letters have changed places, which is one slip
		}
		if nearest == "" || distance < least {
			nearest, least = name, distance
		}
	}
	return nearest
}

func letters(s string) []rune { return slices.Sorted(slices.Values([]rune(s))) }

// Suggest says what may be meant by a name that is none of the names: one that is like it, or else the first few.
func Suggest(given string, names []string) string { return suggest("did you mean %q?", given, names) }

// SuggestKey is Suggest for a key, which is written without quotes.
func SuggestKey(given string, keys []string) string { return suggest("did you mean %s?", given, keys) }

func suggest(question, given string, names []string) string {
	const mostListed = 12
	nearest := Nearest(given, names)
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	switch {
	case Alike(given, nearest):
		return fmt.Sprintf(question, nearest)
	case len(names) == 1:
		return "there is only " + nearest
	}
	return "there are " + List(names, mostListed)
}

// Alike reports whether one name could be a slip for the other: it differs in few letters, is part of it, or begins like it.
func Alike(a, b string) bool {
	a, b = strings.ToLower(Shorten(a, longestCompared)), strings.ToLower(b)
	shorter := min(len(a), len(b))
	return levenshtein.ComputeDistance(a, b) <= (shorter+4)/3 ||
		shorter > 2 && (strings.Contains(a, b) || strings.Contains(b, a)) || shorter > 4 && a[:4] == b[:4]
}

// NoSuch says that a name is none of the names, and which of them may be meant.
func NoSuch(noun, name string, names []string) string {
	if len(names) == 0 {
		return fmt.Sprintf("there is no %s %q, nor any other", noun, name)
	}
	return fmt.Sprintf("there is no %s %q; %s", noun, name, Suggest(name, names))
}

// List returns "a", "a and b" or, past so many, "a, b and 3 more". It never says "1 more" for what it could name.
func List(names []string, most int) string {
	switch last := len(names) - 1; {
	case last <= 0:
		return strings.Join(names, "")
	case last <= most:
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

// Capital begins a sentence with a clause whose first word is ours, and so in ASCII.
func Capital(clause string) string {
	return strings.ToUpper(clause[:min(1, len(clause))]) + clause[min(1, len(clause)):]
}

// Shorten cuts s after at most so many bytes, between characters, and shows that it did.
func Shorten(s string, most int) string {
	if len(s) <= most {
		return s
	}
	return strings.ToValidUTF8(s[:most], "") + "…"
}

// Harmless returns s as one line that a terminal shows and does not obey.
func Harmless(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
			return unicode.ReplacementChar
		}
		return r
	}, s)
}

// Errorf is fmt.Errorf for one line of a list, which a line break in a name must not split.
func Errorf(format string, args ...any) error { return oneLine{fmt.Errorf(format, args...)} }

type oneLine struct{ error }

func (e oneLine) Error() string { return Harmless(e.error.Error()) }
func (e oneLine) Unwrap() error { return e.error }

// Count returns "1 server" or "2 servers".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// Number returns v with as many decimals as a person wants to read.
func Number(v float64) string {
	switch size := max(v, -v); {
	case size >= 1e15 || size < 1:
		return strconv.FormatFloat(v, 'g', 3, 64)
	case size >= 1000:
		return strconv.FormatFloat(v, 'f', 0, 64)
	default:
		return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(v, 'f', 2, 64), "0"), ".")
	}
}

// Duration returns d in its two largest units, such as "45s", "2m30s" or "3d4h".
func Duration(d time.Duration) string {
	const day = 24 * time.Hour
	two := func(large, small time.Duration, largeUnit, smallUnit string) string {
		if d%large < small {
			return fmt.Sprintf("%d%s", d/large, largeUnit)
		}
		return fmt.Sprintf("%d%s%d%s", d/large, largeUnit, d%large/small, smallUnit)
	}
	d = max(d, 0).Round(time.Second)
	switch {
	case d >= day:
		return two(day, time.Hour, "d", "h")
	case d >= time.Hour:
		return two(time.Hour, time.Minute, "h", "m")
	case d >= time.Minute:
		return two(time.Minute, time.Second, "m", "s")
	}
	return fmt.Sprintf("%ds", d/time.Second)
}
