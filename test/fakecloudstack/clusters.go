package fakecloudstack

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// maxClusterSize is the default of cloud.kubernetes.cluster.max.size. It counts control nodes too.
const maxClusterSize = 10

// Cluster is a Kubernetes cluster. Its ID is IDOf its name, and Size counts its workers and its external nodes.
type Cluster struct {
	Name, State                  string
	Size, Control, Etcd          int
	Min, Max                     int
	Autoscaling, ExternalManaged bool
}

// AddCluster adds a cluster with its machines, and returns its ID. It runs and has a control node, unless it says otherwise.
func (a *API) AddCluster(k Cluster) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	k.State, k.Control = cmp.Or(k.State, "Running"), cmp.Or(k.Control, 1)
	a.clusters = append(a.clusters, &k)
	for i, role := range slices.Concat(
		slices.Repeat([]string{"control"}, k.Control), slices.Repeat([]string{"etcd"}, k.Etcd), slices.Repeat([]string{"node"}, k.Size),
	) {
		a.addNode(&k, role).Created = a.now().Add(time.Duration(i)*time.Minute - time.Hour)
	}
	return IDOf(k.Name)
}

// AddExternalNode makes a new machine part of the cluster of that name, as addNodesToKubernetesCluster does.
func (a *API) AddExternalNode(cluster, name string) {
	a.Seed(Machine{Name: name, Cluster: IDOf(cluster), External: true})
	a.EditCluster(cluster, func(k *Cluster) { k.Size++ })
}

// EditCluster changes the cluster of that name behind everybody's back, and returns it.
func (a *API) EditCluster(name string, edit func(*Cluster)) Cluster {
	a.mu.Lock()
	defer a.mu.Unlock()
	k := first(a.clusters, func(k *Cluster) bool { return k.Name == name })
	edit(k)
	return *k
}

// Cluster returns the cluster of that name.
func (a *API) Cluster(name string) Cluster { return a.EditCluster(name, func(*Cluster) {}) }

func (a *API) addNode(k *Cluster, role string) *Machine {
	return a.add(Machine{Name: fmt.Sprintf("%s-%s-1803b55%04x", k.Name, role, a.serial), Cluster: IDOf(k.Name), Etcd: role == "etcd"})
}

func (a *API) nodesOf(k *Cluster) []*Machine {
	return slices.DeleteFunc(slices.Clone(a.machines), func(m *Machine) bool { return m.Cluster != IDOf(k.Name) || m.expunged })
}

func (a *API) clusterJSON(k *Cluster) object {
	machines := []object{}
	for _, m := range a.nodesOf(k) {
		machines = append(machines, m.json("nics"))
	}
	zone, offering := a.settings.Zones[0], a.settings.Offerings[0]
	nodes := k.Size + k.Control
	row := object{
		"id": IDOf(k.Name), "name": k.Name, "state": k.State, "size": k.Size, "controlnodes": k.Control, "masternodes": k.Control,
		"zoneid": IDOf(zone), "zonename": zone, "serviceofferingid": IDOf(offering.Name), "serviceofferingname": offering.Name,
		"cpunumber": strconv.Itoa(nodes * offering.Cores), "memory": strconv.Itoa(nodes * offering.MemoryMB),
		"autoscalingenabled": k.Autoscaling, "virtualmachines": machines,
	}
	if k.Max > 0 {
		row["minsize"], row["maxsize"] = k.Min, k.Max
	}
	if k.ExternalManaged {
		row["clustertype"] = "ExternalManaged"
	}
	return row
}

func (a *API) listClusters(r Request) (object, *problem) {
	var rows []object
	for _, k := range a.clusters {
		rows = append(rows, a.clusterJSON(k))
	}
	return a.ownedPage(r, "kubernetescluster", rows)
}

// resize is a job of scaleKubernetesCluster. Like the real one it takes control nodes if asked to.
type resize struct {
	*API
	cluster *Cluster
	size    int
	remove  []string
	// halfway is why growth will fail, with the workers made until then left in place.
	halfway *problem
}

func (a *API) scaleCluster(r Request) (object, *problem) {
	k := first(a.clusters, func(k *Cluster) bool { return IDOf(k.Name) == r.Query.Get("id") })
	if k == nil {
		return nil, noEntity(r, "id")
	}
	z := &resize{API: a, cluster: k, remove: split(r.Query.Get("nodeids"))}
	z.size, _ = strconv.Atoi(r.Query.Get("size"))
	return a.submit(r, &job{class: "kubernetes.cluster.ScaleKubernetesClusterCmd", takes: a.settings.JobDelay, begin: z.begin, end: z.end})
}

func (z *resize) begin() *problem {
	k := z.cluster
	switch {
	case k.State != "Running" && k.State != "Created":
		return refuse(530, "Kubernetes cluster %s is in %s state and can not be scaled", k.Name, k.State)
	case k.ExternalManaged || (z.size == 0) == (len(z.remove) == 0):
		return refuse(530, "Kubernetes cluster %s can not be scaled with these parameters", k.Name)
	case z.size+k.Control > maxClusterSize:
		return refuse(530, "Maximum cluster size can not exceed %d. Please contact your administrator", maxClusterSize)
	case len(z.remove) >= k.Size:
		return refuse(530, "Can not remove all worker nodes from a cluster")
	case slices.ContainsFunc(z.remove, func(id string) bool { return !slices.Contains(z.nodesOf(k), z.machine(id)) }):
		return refuse(530, "Not all nodes belong to the cluster")
	}
	k.State = "Scaling"
	for n := k.Size; n < z.size && z.halfway == nil; n++ {
		z.halfway = z.overQuota()
		if z.halfway == nil {
			z.addNode(k, "node") // it runs long before Kubernetes calls it ready
		}
	}
	if nodes := z.nodesOf(k); z.size > 0 {
		for _, m := range nodes[len(nodes)-max(0, k.Size-z.size):] {
			z.remove = append(z.remove, m.ID)
		}
	}
	return nil
}

func (z *resize) end() (object, *problem) {
	k := z.cluster
	if z.halfway != nil {
		k.State = "Alert"
		return nil, refuse(530, "Scaling failed for Kubernetes cluster : %s, unable to provision node VM in the cluster: %s", k.Name, z.halfway.text)
	}
	for _, id := range z.remove {
		z.machine(id).expunged = true
	}
	k.State, k.Size = "Running", 0
	for _, m := range z.nodesOf(k) {
		if m.External || strings.HasPrefix(m.Name, k.Name+"-node-") {
			k.Size++
		}
	}
	return object{"kubernetescluster": z.clusterJSON(k)}, nil
}
