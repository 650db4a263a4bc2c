package cloudstack

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"strconv"

	"autoscaled/internal/cloud/adapter"
)

// pageSize is well under the usual limit of 500, which an administrator may lower.
const pageSize = 100

// row is an entry of a list.
type row interface{ key() string }

// list reads a whole list, whose entries stand under the given field. One with fewer than it counts is an error.
func list[T row](ctx context.Context, c *client, command, field string, filter params) ([]T, error) {
	return allPages[T](ctx, c, command, field, filter, math.MaxInt)
}

// allPages believes a list's count up to countsUpTo.
func allPages[T row](ctx context.Context, c *client, command, field string, filter params, countsUpTo int) ([]T, error) {
	var failed error // of a call, which has named its command already
	all, err := adapter.AllPages(1, T.key, func(page int) (got adapter.Page[T], _ error) {
		p := params{"page": strconv.Itoa(page), "pagesize": strconv.Itoa(pageSize)}
		maps.Copy(p, filter)
		var reply map[string]json.RawMessage
		failed = c.call(ctx, command, p, &reply)
		if failed != nil {
			return got, failed
		}
		if found, ok := reply[field]; ok {
			if err := json.Unmarshal(found, &got.Items); err != nil {
				return got, fmt.Errorf("the reply cannot be read: %w", err)
			}
		}
		count, _ := strconv.Atoi(string(reply["count"]))
		got.Total, got.More = min(count, countsUpTo), len(got.Items) >= pageSize
		return got, nil
	})
	if err != nil && failed == nil {
		err = c.failure(command, err)
	}
	return all, err
}
