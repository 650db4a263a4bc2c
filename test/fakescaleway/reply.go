package fakescaleway

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

type object = map[string]any

// reply is a status, a JSON body and perhaps an X-Total-Count.
type reply struct {
	status int
	body   object
	total  string
}

var noContent = reply{status: http.StatusNoContent}

func ok(body object) reply      { return reply{status: http.StatusOK, body: body} }
func created(body object) reply { return reply{status: http.StatusCreated, body: body} }

func (r reply) encode() []byte {
	encoded, err := json.Marshal(r.body)
	if err != nil {
		panic(err)
	}
	return encoded
}

func refuse(status int, kind, message string, more object) reply {
	body := object{"type": kind, "message": message}
	maps.Copy(body, more)
	return reply{status: status, body: body}
}

func notFound(resource, id string) reply {
	return refuse(http.StatusNotFound, "not_found", "resource is not found", object{"resource": resource, "resource_id": id})
}

func invalid(argument, help string) reply {
	return refuse(http.StatusBadRequest, "invalid_arguments", "invalid argument(s)",
		object{"details": []object{{"argument_name": argument, "reason": "constraint", "help_message": help}}})
}

func unmet(precondition, help string) reply {
	return refuse(http.StatusBadRequest, "precondition_failed", "precondition is not respected", object{"precondition": precondition, "help_message": help})
}

func outOfStock(kind string) reply {
	return refuse(http.StatusConflict, "out_of_stock", "resource is out of stock", object{"resource": kind})
}

// page answers a listing of those things for which render gives anything.
func page[T any](c call, key string, all []T, render func(T) object) reply {
	shown := []object{}
	for _, item := range all {
		if rendered := render(item); rendered != nil {
			shown = append(shown, rendered)
		}
	}
	// The Instance API is older than the others, and pages in its own way.
	old, sizeKey := strings.HasPrefix(c.Path, "/instance/"), "page_size"
	if old {
		sizeKey = "per_page"
	}
	number, _ := strconv.Atoi(c.Query.Get("page"))
	size, _ := strconv.Atoi(c.Query.Get(sizeKey))
	if size > 100 {
		return invalid(sizeKey, "must be at most 100")
	}
	number = max(number, 1)
	if size <= 0 {
		size = 50
	}
	answer := ok(object{key: shown[min((number-1)*size, len(shown)):min(number*size, len(shown))]})
	if old {
		answer.total = strconv.Itoa(len(shown))
	} else {
		answer.body["total_count"] = len(shown)
	}
	return answer
}

// allows reports whether a thing passes a filter of the query. For tags one match is enough, the wider reading.
func (c call) allows(filter string, values ...string) bool {
	wanted := strings.Split(strings.Join(c.Query[filter], ","), ",")
	return !c.Query.Has(filter) || slices.ContainsFunc(values, func(value string) bool { return slices.Contains(wanted, value) })
}

// listOf never returns nil, which would be encoded as null.
func listOf(values []string) []string { return append([]string{}, values...) }
