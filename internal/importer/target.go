package importer

import (
	"cmp"
	"encoding/base64"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"autoscaled/internal/config"
)

// target is what a target block becomes.
type target struct {
	id                     string
	server, nomad, scaleIn document
}

var selections = map[string]config.Select{
	"least_busy":          config.LeastBusy,
	"empty":               config.Empty,
	"empty_ignore_system": config.Empty,
	"newest_create_index": config.Newest,
	"oldest_create_index": config.Oldest,
}

func (g *group) readTarget(a *agent, b *block) {
	b.setCredentialsAside()
	g.dryRun = b.bool("dry-run", false)
	location, _, _ := strings.Cut(b.word("hcloud_datacenter"), "-dc")
	g.server.set("types", []string{required(b, "hcloud_server_type", "")})
	g.server.set("locations", []string{required(b, "hcloud_location", location)})
	g.server.set("image", required(b, "hcloud_image", ""))
	g.server.set("labels", g.readLabels(a, b))
	g.server.set("ssh_keys", b.list("hcloud_ssh_keys"))
	g.server.set("networks", b.list("hcloud_networks"))
	g.server.set("firewalls", b.list("hcloud_firewalls"))
	g.server.set("placement_groups", b.list("hcloud_placement_group"))
	g.server.set("public_ipv4", b.bool("hcloud_public_net_enable_ipv4", true))
	g.server.set("public_ipv6", b.bool("hcloud_public_net_enable_ipv6", false))
	g.readUserData(b)

	for _, key := range []string{"node_pool", "node_class", "datacenter"} {
		g.nomad.set(key, b.word(key))
	}
	g.nomad.set("purge", b.bool("node_purge", false))

	strategy := cmp.Or(b.word("node_selector_strategy"), "least_busy")
	g.scaleIn.set("select", string(selections[strategy]))
	if selections[strategy] == "" {
		b.gap("node_selector_strategy", "this node_selector_strategy has no counterpart; least_busy is used")
	} else if strategy == "empty" {
		b.note("node_selector_strategy", "a node with only system jobs now counts as empty")
	}
	g.scaleIn.set("drain_deadline", b.duration("node_drain_deadline", 15*time.Minute))
	g.scaleIn.set("ignore_system_jobs", b.bool("node_drain_ignore_system_jobs", false))
	b.finish()
}

// required does not fall back on the plugin's default type and image, which Hetzner has retired.
func required(b *block, key, fallback string) string {
	value := cmp.Or(b.word(key), fallback)
	if value == "" {
		b.gap(key, "%s is not given; fill it in", key)
	}
	return cmp.Or(value, unknown)
}

// readLabels keeps the plugin's own label on new servers, so that it can take them back.
func (g *group) readLabels(a *agent, b *block) map[string]string {
	labels := map[string]string{}
	for _, pair := range b.list("hcloud_labels") {
		if key, value, ok := strings.Cut(pair, "="); ok {
			labels[strings.TrimSpace(key)] = strings.TrimSpace(value)
		} else if pair != unknown {
			b.gap("hcloud_labels", "an item of hcloud_labels is not key=value, and is not carried over")
		}
	}
	// The plugin counts the servers that have all of these. Its early releases had no group ID.
	var terms []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		terms = append(terms, key+"="+labels[key])
	}
	g.id = b.word("hcloud_group_id")
	if g.id != "" {
		labels[a.groupLabel] = g.id
		terms = slices.Insert(terms, 0, a.groupLabel+"="+g.id)
	} else {
		b.note("", "hcloud_group_id is not given; make sure that the selector for adopt finds only this group's servers")
	}
	g.selector = cmp.Or(strings.Join(terms, ","), unknown)
	return labels
}

func (g *group) readUserData(b *block) {
	const fileKey = "hcloud_user_data_file"
	key := "hcloud_user_data"
	data, encoded := b.raw(key), b.bool("hcloud_b64_user_data_encoded", false)
	if name := b.word(fileKey); name != "" && data != "" {
		b.gap(fileKey, "%s is not carried over, since %s is given too", fileKey, key)
	} else if name != "" {
		key, data = fileKey, b.templates[path.Base(name)]
		if found := b.locate(name); data == "" && found != "" && !encoded {
			g.server.set("user_data_file", found)
			return
		} else if data == "" && found != "" {
			data, _ = config.ReadFile(found)
		}
		if data == "" {
			b.gap(key, "the file that %s names is not here; copy it, and name it in user_data_file", key)
			g.server.comment("user_data_file = " + quote(name))
			return
		}
	}
	if encoded && data != "" {
		decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(data), ""))
		data = string(decoded)
		if err != nil || !utf8.ValidString(data) {
			b.gap(key, "%s is not text in base64 as it stands here; save the user data as text, and name it in user_data_file", key)
			return
		}
	}
	for _, credential := range b.credentials {
		if strings.Contains(data, credential) {
			data = strings.ReplaceAll(data, credential, unknown)
			b.note(key, "the user data holds one of the agent's credentials, which is left out")
		}
	}
	if strings.Contains(data, unknown) {
		b.gap(key, "the user data has gaps, marked %s; fill them in", unknown)
	}
	g.server.set("user_data", data)
}
