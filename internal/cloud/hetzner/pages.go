package hetzner

import (
	"cmp"
	"context"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"autoscaled/internal/cloud/adapter"
)

const pageSize = 50

// listed is all of a list.
type listed[T any] struct {
	items              []*T
	lastPage, requests int
}

func allPages[T any](likelyLastPage int, id func(*T) int64, read func(hcloud.ListOpts) ([]*T, *hcloud.Response, error)) (result listed[T], err error) {
	result.items, err = adapter.AllPages(likelyLastPage, id, func(page int) (adapter.Page[*T], error) {
		items, reply, err := read(hcloud.ListOpts{Page: page, PerPage: pageSize})
		if err != nil || reply.Meta.Pagination == nil {
			return adapter.Page[*T]{}, cmp.Or(err, errEmptyReply)
		}
		result.requests++
		if len(items) > 0 {
			result.lastPage = max(result.lastPage, page)
		}
		p := reply.Meta.Pagination
		return adapter.Page[*T]{Items: items, Total: p.TotalEntries, Size: cmp.Or(max(p.PerPage, 0), pageSize), More: max(p.NextPage, p.LastPage) > page}, nil
	})
	return result, err
}

// listServers filters by name or by label selector.
func (c *Cloud) listServers(ctx context.Context, name, selector string, likelyLastPage int) (listed[hcloud.Server], error) {
	return allPages(likelyLastPage, func(s *hcloud.Server) int64 { return s.ID }, func(page hcloud.ListOpts) ([]*hcloud.Server, *hcloud.Response, error) {
		page.LabelSelector = selector
		return c.api.Server.List(ctx, hcloud.ServerListOpts{ListOpts: page, Name: name, Sort: []string{"id:asc"}})
	})
}

// listBalancers filters by name or by label selector.
func (c *Cloud) listBalancers(ctx context.Context, name, selector string) ([]*hcloud.LoadBalancer, error) {
	found, err := allPages(1, func(lb *hcloud.LoadBalancer) int64 { return lb.ID }, func(page hcloud.ListOpts) ([]*hcloud.LoadBalancer, *hcloud.Response, error) {
		page.LabelSelector = selector
		return c.api.LoadBalancer.List(ctx, hcloud.LoadBalancerListOpts{ListOpts: page, Name: name})
	})
	return found.items, err
}
