package scaleway

import (
	"context"
	"fmt"

	instance "github.com/scaleway/scaleway-sdk-go/api/instance/v1"
	ipam "github.com/scaleway/scaleway-sdk-go/api/ipam/v1"
	marketplace "github.com/scaleway/scaleway-sdk-go/api/marketplace/v2"
	vpc "github.com/scaleway/scaleway-sdk-go/api/vpc/v2"
	"github.com/scaleway/scaleway-sdk-go/scw"
	"github.com/scaleway/scaleway-sdk-go/validation"

	"autoscaled/internal/cloud/adapter"
	"autoscaled/internal/config"
	"autoscaled/internal/text"
)

// named is a thing that the configuration refers to by its name or ID.
type named struct{ id, name string }

// pick returns the one thing that is meant, or says what is wrong and whether there is none.
func pick[T any](all []T, identify func(T) (id, name string), wanted, what, where string) (thing T, problem string, missing bool) {
	switch found, names := adapter.LookUp(all, wanted, identify); {
	case len(found) == 1:
		return found[0], "", false
	case len(found) > 1:
		return thing, fmt.Sprintf("%s has more than one %s %q; give its ID, or rename the others", where, what, wanted), false
	case len(all) == 0 || validation.IsUUID(wanted):
		return thing, fmt.Sprintf("%s has no %s %q in this project; create it, or correct the name", where, what, wanted), true
	default:
		return thing, fmt.Sprintf("%s has no %s %q in this project; %s", where, what, wanted, text.Suggest(wanted, names)), true
	}
}

// allNamed never returns nil without an error.
func allNamed[T any](name func(T) named, read func(page *int32, size *uint32) ([]T, uint64, error)) ([]named, error) {
	all, err := allPages(func(item T) string { return name(item).id }, read)
	things := make([]named, len(all))
	for i, item := range all {
		things[i] = name(item)
	}
	return things, err
}

// readNamed adds to a shelf what a group needs and no other has needed.
func (c *Cloud) readNamed(ctx context.Context, s *shelf, server config.Server) (err error) {
	in := " in " + s.zone.String()
	if _, read := s.images[server.Image]; !read {
		if s.images[server.Image], err = c.readImage(ctx, s.zone, server.Image); err != nil {
			return c.readError("looking up image "+server.Image+in, err)
		}
	}
	if len(server.Networks) > 0 && s.networks == nil {
		if s.networks, err = c.listNetworks(ctx, s.zone); err != nil {
			return c.readError("listing private networks"+in, err)
		}
		// Without this right, the first server with a network would make every listing fail.
		probe := &ipam.ListIPsRequest{Region: regionOf(s.zone), ProjectID: &c.project, PageSize: new(uint32(1))}
		if _, err := c.ipam.ListIPs(probe, scw.WithContext(ctx)); err != nil {
			return c.readError("reading private addresses"+in, err)
		}
	}
	if len(server.Firewalls) > 0 && s.securityGroups == nil {
		if s.securityGroups, err = c.listSecurityGroups(ctx, s.zone); err != nil {
			return c.readError("listing security groups"+in, err)
		}
	}
	if len(server.PlacementGroups) > 0 && s.placementGroups == nil {
		s.placementGroups, err = c.listPlacementGroups(ctx, s.zone)
	}
	return c.readError("listing placement groups"+in, err)
}

func (c *Cloud) listNetworks(ctx context.Context, zone scw.Zone) ([]named, error) {
	return allNamed(func(n *vpc.PrivateNetwork) named { return named{n.ID, n.Name} }, func(page *int32, size *uint32) ([]*vpc.PrivateNetwork, uint64, error) {
		reply, err := c.networks.ListPrivateNetworks(&vpc.ListPrivateNetworksRequest{
			Region: regionOf(zone), ProjectID: &c.project, Page: page, PageSize: size,
		}, scw.WithContext(ctx))
		return valueOf(reply).PrivateNetworks, uint64(valueOf(reply).TotalCount), err
	})
}

func (c *Cloud) listSecurityGroups(ctx context.Context, zone scw.Zone) ([]named, error) {
	return allNamed(func(g *instance.SecurityGroup) named { return named{g.ID, g.Name} }, func(page *int32, size *uint32) ([]*instance.SecurityGroup, uint64, error) {
		reply, err := c.instances.ListSecurityGroups(&instance.ListSecurityGroupsRequest{Zone: zone, Project: &c.project, Page: page, PerPage: size}, scw.WithContext(ctx))
		return valueOf(reply).SecurityGroups, uint64(valueOf(reply).TotalCount), err
	})
}

func (c *Cloud) listPlacementGroups(ctx context.Context, zone scw.Zone) ([]named, error) {
	return allNamed(func(g *instance.PlacementGroup) named { return named{g.ID, g.Name} }, func(page *int32, size *uint32) ([]*instance.PlacementGroup, uint64, error) {
		reply, err := c.instances.ListPlacementGroups(&instance.ListPlacementGroupsRequest{Zone: zone, Project: &c.project, Page: page, PerPage: size}, scw.WithContext(ctx))
		return valueOf(reply).PlacementGroups, uint64(valueOf(reply).TotalCount), err
	})
}

// image is what a label or an ID stands for in one zone. It has neither field if there is no such image.
type image struct {
	labelled []*marketplace.LocalImage
	own      *instance.Image
}

func (c *Cloud) readImage(ctx context.Context, zone scw.Zone, name string) (found image, err error) {
	if validation.IsUUID(name) {
		var reply *instance.GetImageResponse
		reply, err = c.instances.GetImage(&instance.GetImageRequest{Zone: zone, ImageID: name}, scw.WithContext(ctx))
		found.own = valueOf(reply).Image
		if err == nil && found.own == nil {
			err = errEmptyReply
		}
	} else {
		found.labelled, err = allPages(func(i *marketplace.LocalImage) string { return i.ID }, func(page *int32, size *uint32) ([]*marketplace.LocalImage, uint64, error) {
			reply, err := c.images.ListLocalImages(&marketplace.ListLocalImagesRequest{
				Zone: &zone, ImageLabel: &name, Type: marketplace.LocalImageTypeInstanceSbs, Page: page, PageSize: size,
			}, scw.WithContext(ctx))
			return valueOf(reply).LocalImages, uint64(valueOf(reply).TotalCount), err
		})
	}
	if isGone(err) {
		return image{}, nil
	}
	return found, err
}

// problem says why no type can use the image.
func (i image) problem(name string, zone scw.Zone) string {
	switch {
	case i.own == nil && validation.IsUUID(name):
		return fmt.Sprintf("%s has no image %s; an ID belongs to one zone, so copy the image and give each zone a group", zone, name)
	case i.own == nil && len(i.labelled) == 0:
		return fmt.Sprintf(`%s has no image with the label %q; write it like "ubuntu_noble", as in `+"`scw marketplace image list`", zone, name)
	case i.own == nil:
		return ""
	case i.own.State != instance.ImageStateAvailable:
		return fmt.Sprintf("image %s is in the state %q; wait for it, or choose another", name, i.own.State)
	case valueOf(i.own.RootVolume).VolumeType == instance.VolumeVolumeTypeLSSD || len(i.own.ExtraVolumes) > 0:
		return fmt.Sprintf("image %s has local or further volumes, which could outlive a server unnoticed; make it from one block snapshot", name)
	}
	return ""
}

// idFor returns nothing if the type cannot boot the image.
func (i image) idFor(name string, kind *instance.ServerType) string {
	if i.own != nil && i.own.Arch == kind.Arch {
		return i.own.ID
	}
	for _, local := range i.labelled {
		if local.IsCompatible(name) {
			return local.ID
		}
	}
	return ""
}
