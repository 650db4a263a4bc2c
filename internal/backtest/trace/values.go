package trace

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	// noReading is how programs spell a missing value, beside NaN and a spreadsheet's #ERRORS.
	noReading = []string{"", "-", "na", "n/a", "nil", "null", "none", "undefined", "no data"}

	// These spell a number whose decimal mark is the key.
	spellings = map[byte]*regexp.Regexp{
		'.': regexp.MustCompile(`^[-+]?[1-9]\d{0,2}([,'’\p{Zs}]\d{3})+(\.\d*)?$`),
		',': regexp.MustCompile(`^[-+]?[1-9]\d{0,2}([.'’\p{Zs}]\d{3})+(,\d*)?$`),
	}
)

// valueColumn finds and reads the values of one file.
type valueColumn struct {
	shape  *shape
	index  int // -1 until a number shows where they are
	chosen bool
	// words holds each column's first cell that is no number, until index is known.
	words map[int]cell

	// decimal is the mark that the file has shown so far, and witness the cell that showed it.
	decimal byte
	witness cell
	// open are the rows like 1,234 or 1.234, by their mark, which was read as the decimal one.
	open      map[byte][]int32
	firstOpen cell
	anyWhole  bool
}

func newValueColumn(table *table, format Format) (*valueColumn, error) {
	c := &valueColumn{shape: &table.shape, index: -1, decimal: format.Decimal, words: map[int]cell{}, open: map[byte][]int32{}}
	if format.Column == "" {
		return c, nil
	}
	c.chosen = true
	c.index = table.headed(func(header string) bool { return strings.EqualFold(header, format.Column) })
	if number, err := strconv.Atoi(format.Column); c.index < 0 && err == nil {
		c.index = number - 1
	}
	if c.index < 0 || table.holdsTime(c.index) {
		return nil, fmt.Errorf("no column of values is called %s; give --column its header, or its number from 1", quote(format.Column))
	}
	return c, nil
}

// parse returns the value in the index-th row, or NaN.
func (c *valueColumn) parse(row []string, line, index int) (float64, error) {
	if !c.chosen {
		if err := c.find(row, line); err != nil {
			return 0, err
		}
	}
	if c.index < 0 {
		return math.NaN(), nil
	}
	from := cell{line, cellAt(row, c.index)}
	n, ok := parseNumber(from.text)
	switch {
	case !ok && isMissing(from.text):
		return math.NaN(), nil
	case !ok:
		return 0, notANumber(from)
	case n.mark == 0:
		c.anyWhole = true
	case n.open:
		if len(c.open) == 0 {
			c.firstOpen = from
		}
		c.open[n.mark] = append(c.open[n.mark], int32(index))
	case c.decimal == 0:
		c.decimal, c.witness = n.mark, from
	case c.decimal != n.mark && c.witness.line == 0:
		return 0, fmt.Errorf("line %d: %s does not have the decimal mark that --decimal gives", line, quote(from.text))
	case c.decimal != n.mark:
		return 0, fmt.Errorf("line %d: %s has another decimal mark than %s in line %d; use one, and no thousands separators",
			line, quote(from.text), quote(c.witness.text), c.witness.line)
	}
	return n.value, nil
}

// find takes the first column with a number for the values, and refuses a second.
func (c *valueColumn) find(row []string, line int) error {
	for i, text := range row {
		if i == c.index || c.shape.holdsTime(i) || isMissing(text) {
			continue
		}
		_, isNumber := parseNumber(text)
		word, hasWord := c.words[i]
		switch {
		case isNumber && c.index >= 0:
			return fmt.Errorf("line %d: several value columns, %s and %s; keep one, or choose with --column (a decimal comma needs quotes or semicolons)",
				line, c.name(min(i, c.index)), c.name(max(i, c.index)))
		case isNumber && hasWord:
			return notANumber(word)
		case isNumber:
			c.index = i
		case c.index < 0 && !hasWord:
			c.words[i] = cell{line, text}
		}
	}
	return nil
}

func (c *valueColumn) name(column int) string {
	if n := len(c.shape.headers); n > 0 && cellAt(c.shape.headers[n-1], column) != "" {
		return fmt.Sprintf("%d (%s)", column+1, quote(c.shape.headers[n-1][column]))
	}
	return strconv.Itoa(column + 1)
}

// finish settles the numbers that could be read both ways.
func (c *valueColumn) finish(values []float64) error {
	if c.index < 0 && len(c.words) > 0 {
		return notANumber(c.words[slices.Max(slices.Collect(maps.Keys(c.words)))])
	}
	decimal := cmp.Or(c.decimal, c.usualDecimal())
	if decimal == 0 && len(c.open) > 0 {
		return fmt.Errorf("line %d: %s is ambiguous: its mark could be a decimal one or separate thousands; say which is decimal with --decimal . or --decimal ,",
			c.firstOpen.line, quote(c.firstOpen.text))
	}
	for mark, rows := range c.open {
		if mark != decimal {
			for _, row := range rows {
				values[row] = math.Round(values[row] * 1000)
			}
		}
	}
	return nil
}

// usualDecimal returns the mark that goes with the file's separator, if nothing speaks against it.
// Whole numbers beside ones with exactly three more digits suggest thousands, except in plain CSV.
func (c *valueColumn) usualDecimal() byte {
	usual := byte('.')
	if c.shape.separator == ';' {
		usual = ','
	}
	if len(c.open) > 1 || c.open[usual] == nil || c.anyWhole && c.shape.separator != ',' {
		return 0
	}
	return usual
}

func notANumber(c cell) error {
	return fmt.Errorf("line %d: %s is not a number; export plain values without units (in Grafana, turn off Formatted data), or leave the cell empty",
		c.line, quote(c.text))
}

func isMissing(text string) bool {
	if strings.HasPrefix(text, "#") || slices.Contains(noReading, strings.ToLower(text)) {
		return true
	}
	word := strings.ToLower(strings.TrimLeft(text, "+-"))
	return word == "nan" || word == "inf" || word == "infinity" || word == "∞"
}

// number is a cell's value, and what its spelling says about the file.
type number struct {
	value float64
	mark  byte // the decimal mark; zero if it does not tell
	open  bool // the mark may as well separate thousands
}

func parseNumber(text string) (n number, ok bool) {
	plain := text
	if strings.ContainsFunc(text, func(r rune) bool { return !isPlain(r) }) || strings.Count(text, ".")+strings.Count(text, ",") > 1 {
		plain, n.mark = ungroup(text)
		if plain == "" {
			return n, false
		}
	} else if i := strings.IndexAny(text, ".,"); i >= 0 {
		whole := strings.TrimLeft(text[:i], "+-")
		n.mark = text[i]
		n.open = len(whole) >= 1 && len(whole) <= 3 && whole[0] != '0' && len(text)-i == 4 && !strings.ContainsAny(text, "eE")
	}
	var err error
	n.value, err = strconv.ParseFloat(strings.Replace(plain, ",", ".", 1), 64)
	return n, err == nil
}

func isPlain(r rune) bool { return r >= '0' && r <= '9' || strings.ContainsRune("+-.,eE", r) }

// ungroup takes the thousands separators out of a number; it returns "" for anything else.
func ungroup(text string) (plain string, decimal byte) {
	for mark, spelling := range spellings {
		if !spelling.MatchString(text) {
			continue
		}
		// 1 234,567 fits both, but a number has one kind of thousands separator.
		whole, _, _ := strings.Cut(text, string(mark))
		if strings.ContainsAny(whole, ".,") && strings.ContainsFunc(whole, func(r rune) bool { return !isPlain(r) }) {
			continue
		}
		if strings.ContainsAny(text, ".,") {
			decimal = mark
		}
		return strings.Map(func(r rune) rune {
			if r == rune(mark) || r == '-' || r >= '0' && r <= '9' {
				return r
			}
			return -1
		}, text), decimal
	}
	return "", 0
}
