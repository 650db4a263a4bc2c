package fit

// index finds the hosts whose traits meet a need. It looks at each host once for
// each need or target, and not for each job, so that many constraints stay cheap.
type index struct {
	hosts    []*host
	all      hostSet
	byNeed   map[string]hostSet
	byTarget map[string]*values
	suited   map[*profile]hostSet
}

// values sorts the hosts by what one target is on them.
type values struct {
	all     []*alike
	byText  map[string]*alike
	lacking hostSet
}

// alike is the hosts that have one value, or that all lack the target.
type alike struct {
	hosts []int
	set   hostSet // only if they are many
}

// newIndex takes real nodes. Its sets hold their positions in hosts.
func newIndex(hosts []*host) *index {
	x := &index{
		hosts: hosts, all: newHostSet(len(hosts)),
		byNeed: map[string]hostSet{}, byTarget: map[string]*values{}, suited: map[*profile]hostSet{},
	}
	for i := range hosts {
		x.all.set(i, true)
	}
	return x
}

// suitedTo returns the hosts that meet all of a profile's needs. Like all sets of the index, it must not be changed.
func (x *index) suitedTo(p *profile) hostSet {
	if x.suited[p] == nil {
		suited := x.all.clone()
		for _, n := range p.needs {
			suited.keep(x.meeting(n))
		}
		x.suited[p] = suited
	}
	return x.suited[p]
}

func (x *index) meeting(n need) hostSet {
	set := x.byNeed[n.key]
	if set != nil {
		return set
	}
	if n.rule != nil && !isTarget(n.rule.Right) {
		set = x.allowedBy(n.rule)
	} else {
		set = x.where(n.met)
	}
	x.byNeed[n.key] = set
	return set
}

func (x *index) where(holds func(*host) bool) hostSet {
	set := newHostSet(len(x.hosts))
	for i, h := range x.hosts {
		set.set(i, holds(h))
	}
	return set
}

// allowedBy asks one host for each value. An equality need not even do that.
func (x *index) allowedBy(r *rule) hostSet {
	set, values := newHostSet(len(x.hosts)), x.valuesOf(r.Left)
	switch {
	case r.equal():
		values.byText[r.Right].addTo(set)
	case r.unequal() && r.Right != "": // a missing value counts as the empty one
		values.byText[r.Right].addTo(set)
		for i := range set {
			set[i] ^= x.all[i]
		}
	default:
		for _, a := range values.all {
			if r.allows(x.hosts[a.hosts[0]]) {
				a.addTo(set)
			}
		}
	}
	return set
}

func (x *index) valuesOf(target string) *values {
	if v := x.byTarget[target]; v != nil {
		return v
	}
	v, lacking := &values{byText: map[string]*alike{}, lacking: newHostSet(len(x.hosts))}, &alike{}
	for i, h := range x.hosts {
		a := lacking
		if text, is := h.resolve(target); is == known {
			a = v.byText[text]
			if a == nil {
				a = &alike{}
				v.byText[text] = a
			}
		}
		a.hosts = append(a.hosts, i)
		if len(a.hosts) == 1 {
			v.all = append(v.all, a)
		}
	}
	for _, a := range v.all {
		if len(a.hosts) > len(x.all) {
			set := newHostSet(len(x.hosts))
			a.addTo(set)
			a.set = set
		}
	}
	lacking.addTo(v.lacking)
	x.byTarget[target] = v
	return v
}

func (a *alike) addTo(set hostSet) {
	switch {
	case a == nil:
	case a.set != nil:
		set.add(a.set)
	default:
		for _, i := range a.hosts {
			set.set(i, true)
		}
	}
}
