package trace

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	longestRow = 1 << 20
	// A file's shape is told from its head.
	headBytes = 64 << 10
	headRows  = 100
	// Blank rows are free up to here, so that an endless stream of them ends.
	maxLines = 3 * MaxRows
)

var (
	errLongRow = errors.New("the row does not end within 1 MB; look for an open quote, or a file that is not CSV")

	timeHeader = regexp.MustCompile(`(?i)^(ts|t)$|time|date|epoch|unix`)
	clockCell  = regexp.MustCompile(`^\d\d?:\d\d`)
)

// table yields the data rows of a CSV file.
type table struct {
	shape
	source *source
	csv    *csv.Reader
	line   int
}

// shape is where a file keeps its data.
type shape struct {
	separator rune
	firstLine int
	headers   [][]string // the rows above the data
	timeIndex int
	// clockApart says that the time of day is in the column after the date.
	clockApart bool
}

func openTable(input io.Reader) (*table, error) {
	source := &source{text: transform.NewReader(input, unicode.BOMOverride(transform.Nop)), left: longestRow}
	buffered := bufio.NewReaderSize(source, headBytes)
	head, err := buffered.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	shape, err := findShape(head)
	if err != nil {
		return nil, err
	}
	rows := newCSV(buffered, shape.separator)
	rows.ReuseRecord = true
	return &table{shape: shape, source: source, csv: rows}, nil
}

func newCSV(text io.Reader, separator rune) *csv.Reader {
	rows := csv.NewReader(text)
	rows.Comma = separator
	rows.FieldsPerRecord = -1
	rows.LazyQuotes = true
	rows.TrimLeadingSpace = separator != '\t'
	return rows
}

// next returns a row that is not blank, with its cells trimmed, and its line.
func (t *table) next() ([]string, int, error) {
	for {
		t.source.left = longestRow
		row, err := t.csv.Read()
		if err != nil {
			return nil, 0, fmt.Errorf("line %d: %w", t.line+1, err)
		}
		t.line, _ = t.csv.FieldPos(0)
		if t.line > maxLines {
			return nil, 0, errTooManyRows
		}
		if t.line >= t.firstLine && trim(row) {
			return row, t.line, nil
		}
	}
}

// trim trims the cells, and reports whether any holds something.
func trim(row []string) (filled bool) {
	for i, cell := range row {
		row[i] = strings.TrimSpace(cell)
		filled = filled || row[i] != ""
	}
	return filled
}

func cellAt(row []string, i int) string {
	if i >= len(row) {
		return ""
	}
	return row[i]
}

func (s *shape) timeOf(row []string) string {
	if s.clockApart {
		return cellAt(row, s.timeIndex) + " " + cellAt(row, s.timeIndex+1)
	}
	return cellAt(row, s.timeIndex)
}

func (s *shape) holdsTime(column int) bool {
	return column == s.timeIndex || s.clockApart && column == s.timeIndex+1
}

// headed returns the first column with a header that matches, looking upwards from the data; -1 if none has.
func (s *shape) headed(matches func(string) bool) int {
	for _, row := range slices.Backward(s.headers) {
		if i := slices.IndexFunc(row, matches); i >= 0 {
			return i
		}
	}
	return -1
}

// findShape takes the first separator that gives rows with a time, unless a later one gives far more.
// The comma comes last, since it may be a decimal mark. A sep= line is one more title.
func findShape(head []byte) (shape, error) {
	if len(bytes.TrimSpace(head)) == 0 {
		return shape{}, errors.New("the file is empty")
	}
	best, most := shape{}, 0
	for _, separator := range "\t;|," {
		rows, lines := headOf(head, separator)
		if found, timed := shapeOf(rows, lines); timed > 2*most {
			best, most = found, timed
			best.separator = separator
		}
	}
	if most == 0 {
		first, _, _ := strings.Cut(string(head), "\n")
		return shape{}, fmt.Errorf("no row from line 1 (%s) on has a time and a value; a trace has rows like %s",
			quote(first), "2026-01-31T12:00:00Z,42")
	}
	return best, nil
}

// headOf returns the first rows that have several cells, and their lines.
func headOf(head []byte, separator rune) (rows [][]string, lines []int) {
	reader := newCSV(bytes.NewReader(head), separator)
	for len(rows) < headRows {
		row, err := reader.Read()
		if err != nil {
			break
		}
		if line, _ := reader.FieldPos(0); len(row) > 1 && trim(row) {
			rows, lines = append(rows, row), append(lines, line)
		}
	}
	return rows, lines
}

// shapeOf finds the column of times, and counts the rows that have one.
func shapeOf(rows [][]string, lines []int) (s shape, timed int) {
	dates, numbers := tally(rows, looksLikeDate), tally(rows, looksLikeUnixTime)
	if len(dates) == 0 {
		return s, 0
	}
	isTime, counts := looksLikeDate, dates
	s.timeIndex = slices.Index(dates, slices.Max(dates))
	// A date or two above rows of numbers is the export's own.
	if slices.Max(dates)*2 < slices.Max(numbers) || slices.Max(dates) == 0 {
		isTime, counts = looksLikeUnixTime, numbers
		s.timeIndex = unixColumn(rows, numbers)
	}
	first := slices.IndexFunc(rows, func(row []string) bool { return isTime(cellAt(row, s.timeIndex)) })
	if first < 0 {
		return s, 0
	}
	s.firstLine, s.headers = lines[first], rows[:first]
	s.clockApart = !strings.Contains(rows[first][s.timeIndex], ":") && clockCell.MatchString(cellAt(rows[first], s.timeIndex+1))
	return s, counts[s.timeIndex]
}

// unixColumn tells times from values where both are numbers: by a header, else the times come first.
func unixColumn(rows [][]string, numbers []int) int {
	for _, row := range rows {
		for i, cell := range row {
			if numbers[i]*2 > slices.Max(numbers) && timeHeader.MatchString(cell) {
				return i
			}
		}
	}
	return 0
}

// tally counts the cells that match in each column.
func tally(rows [][]string, matches func(string) bool) (counts []int) {
	for _, row := range rows {
		for i, cell := range row {
			if i == len(counts) {
				counts = append(counts, 0)
			}
			if matches(cell) {
				counts[i]++
			}
		}
	}
	return counts
}

// source gives encoding/csv the two things that it lacks: a lone CR ends a line, and a row has a limit.
type source struct {
	text    io.Reader
	left    int
	afterCR bool
}

func (s *source) Read(p []byte) (int, error) {
	if s.left <= 0 {
		return 0, errLongRow
	}
	n, err := s.text.Read(p)
	s.left -= n
	kept := p[:0]
	for _, b := range p[:n] {
		if b == '\r' {
			kept = append(kept, '\n')
		} else if b != '\n' || !s.afterCR {
			kept = append(kept, b)
		}
		s.afterCR = b == '\r'
	}
	return len(kept), err
}
