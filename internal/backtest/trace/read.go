package trace

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"sort"
	"strconv"
	"time"

	"autoscaled/internal/text"
)

// Format settles what a file leaves open. The zero value suits most files.
type Format struct {
	// Column is the header, or the number from 1, of the column with the values.
	Column string
	// Decimal is the decimal mark: '.' or ','.
	Decimal byte
	// Zone is that of times which name none. The default is UTC.
	Zone *time.Location
}

var errTooManyRows = errors.New("more than 10 million rows; export a shorter time or a larger step")

// Load reads a trace from a file.
func Load(ctx context.Context, path string, format Format) (*Series, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	lines, err := countLines(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	series, err := read(ctx, file, format, lines)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return series, nil
}

// countLines refuses a file that is too long before any of it is parsed. A pipe counts as empty.
func countLines(file *os.File) (int, error) {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return 0, err
	}
	lines, chunk := 0, make([]byte, longestRow)
	for offset := int64(0); ; offset += longestRow {
		n, err := file.ReadAt(chunk, offset)
		found := bytes.Count(chunk[:n], []byte{'\n'})
		lines += found
		switch {
		case lines > MaxRows+headRows:
			return 0, errTooManyRows
		case errors.Is(err, io.EOF), err == nil && found == 0: // the parser names an endless line
			return lines, nil
		case err != nil:
			return 0, err
		}
	}
}

// read parses a trace that is known to have at least so many lines.
func read(ctx context.Context, input io.Reader, format Format, lines int) (*Series, error) {
	table, err := openTable(input)
	if err != nil {
		return nil, err
	}
	if lines-(table.firstLine-1) > MaxRows {
		return nil, errTooManyRows
	}
	values, err := newValueColumn(table, format)
	if err != nil {
		return nil, err
	}
	times := newTimeColumn(cmp.Or(format.Zone, time.UTC))
	all := rows{
		Series{millis: make([]int64, 0, lines+1), values: make([]float64, 0, lines+1)},
		make([]int32, 0, lines+1),
	}
	for ctx.Err() == nil {
		row, line, err := table.next()
		switch {
		case errors.Is(err, io.EOF):
			if err := cmp.Or(times.finish(all.millis), values.finish(all.values)); err != nil {
				return nil, err
			}
			return all.series()
		case err != nil:
			return nil, err
		case all.Len() == MaxRows:
			return nil, errTooManyRows
		}
		at, err := times.parse(table.timeOf(row), line)
		if err != nil {
			return nil, err
		}
		value, err := values.parse(row, line, all.Len())
		if err != nil {
			return nil, err
		}
		all.Add(at, value)
		all.lines = append(all.lines, int32(line))
	}
	return nil, ctx.Err()
}

// rows are a file's values in its own order, with the line of each.
type rows struct {
	Series
	lines []int32
}

func (r *rows) Less(i, j int) bool { return r.millis[i] < r.millis[j] }

func (r *rows) Swap(i, j int) {
	r.millis[i], r.millis[j] = r.millis[j], r.millis[i]
	r.values[i], r.values[j] = r.values[j], r.values[i]
	r.lines[i], r.lines[j] = r.lines[j], r.lines[i]
}

// series puts the rows in order, and gives the last value its one step.
func (r *rows) series() (*Series, error) {
	sort.Sort(r) // linear on rows that are oldest or newest first
	last := r.Len() - 1
	if r.millis[last]-r.millis[0] > MaxSpan.Milliseconds() {
		return nil, fmt.Errorf("line %d is at %s and line %d at %s, over 10 years apart; check both times",
			r.lines[0], r.time(0).Format(time.RFC3339), r.lines[last], r.time(last).Format(time.RFC3339))
	}
	if err := r.dropRepeats(); err != nil {
		return nil, err
	}
	last = r.Len() - 1
	if last == 0 {
		return nil, fmt.Errorf("line %d has the only time; a trace needs two, to tell how long a value lasts", r.lines[0])
	}
	if _, found := r.FirstReading(); !found {
		return nil, fmt.Errorf("no row from line %d on has a reading; a trace is timestamp,value, and a load is not negative",
			slices.Min(r.lines))
	}
	series := r.Series
	series.End = r.time(last).Add(r.time(last).Sub(r.time(last - 1)))
	return &series, nil
}

func (r *rows) dropRepeats() error {
	kept := 0
	for i := 1; i < r.Len(); i++ {
		a, b := r.values[kept], r.values[i]
		switch {
		case r.millis[i] != r.millis[kept]:
			kept++
			r.Swap(kept, i)
		case a != b && (!math.IsNaN(a) || !math.IsNaN(b)):
			return fmt.Errorf("line %d has the same time as line %d (%s) but a different value; "+
				"export one series, in UTC and with seconds",
				max(r.lines[kept], r.lines[i]), min(r.lines[kept], r.lines[i]), r.time(i).Format(time.RFC3339))
		}
	}
	r.millis, r.values, r.lines = r.millis[:kept+1], r.values[:kept+1], r.lines[:kept+1]
	return nil
}

// quote returns a cell as a message shows it: short, and harmless to a terminal.
func quote(cell string) string {
	const longest = 40
	return strconv.Quote(text.Shorten(cell, longest))
}
