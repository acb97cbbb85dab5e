package sim

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
)

// describe answers the paths at which the API tells of itself. It returns nil for any other.
func (c *cluster) describe(path, release string) any {
	switch path {
	case "version":
		major, rest, _ := strings.Cut(strings.TrimPrefix(release, "v"), ".")
		minor, _, _ := strings.Cut(rest, ".")
		return version.Info{Major: major, Minor: minor, GitVersion: release}
	case "api":
		return metav1.APIVersions{TypeMeta: metav1.TypeMeta{Kind: "APIVersions"}, Versions: []string{"v1"}}
	case "apis":
		return metav1.APIGroupList{TypeMeta: metav1.TypeMeta{Kind: "APIGroupList", APIVersion: "v1"}, Groups: c.groups()}
	case "openapi/v3":
		paths := map[string]any{}
		for _, k := range c.kinds {
			for _, served := range k.versions {
				paths[pathOf(k.in(served))] = map[string]string{"serverRelativeURL": "/openapi/v3/" + pathOf(k.in(served))}
			}
		}
		return map[string]any{"paths": paths}
	}
	if path, ok := strings.CutPrefix(path, "openapi/v3/"); ok {
		return c.openAPI(path)
	}
	if name, ok := strings.CutPrefix(path, "apis/"); ok && !strings.Contains(name, "/") {
		for _, group := range c.groups() {
			if group.Name == name {
				group.TypeMeta = metav1.TypeMeta{Kind: "APIGroup", APIVersion: "v1"}
				return group
			}
		}
	}
	return c.resourcesAt(path)
}

func pathOf(k schema.GroupVersionKind) string {
	if k.Group == "" {
		return "api/" + k.Version
	}
	return "apis/" + k.Group + "/" + k.Version
}

func (c *cluster) groups() (groups []metav1.APIGroup) {
	versions := map[string][]string{}
	for _, k := range c.kinds {
		versions[k.Group] = append(versions[k.Group], k.versions...)
	}
	delete(versions, "")
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		group := metav1.APIGroup{Name: name}
		slices.SortFunc(versions[name], newestFirst)
		for _, served := range slices.Compact(versions[name]) {
			group.Versions = append(group.Versions, metav1.GroupVersionForDiscovery{GroupVersion: name + "/" + served, Version: served})
		}
		group.PreferredVersion = group.Versions[0]
		groups = append(groups, group)
	}
	return groups
}

// kindsAt lists the kinds of the group and version that a path names.
func (c *cluster) kindsAt(path string) (kinds []kind, served string) {
	served = path[strings.LastIndex(path, "/")+1:]
	for _, k := range c.kinds {
		if slices.Contains(k.versions, served) && pathOf(k.in(served)) == path {
			kinds = append(kinds, k)
		}
	}
	slices.SortFunc(kinds, func(a, b kind) int { return strings.Compare(a.name, b.name) })
	return kinds, served
}

func (c *cluster) resourcesAt(path string) any {
	kinds, served := c.kindsAt(path)
	if len(kinds) == 0 {
		return nil
	}
	list := metav1.APIResourceList{TypeMeta: metav1.TypeMeta{Kind: "APIResourceList", APIVersion: "v1"}, GroupVersion: kinds[0].in(served).GroupVersion().String()}
	for _, k := range kinds {
		list.APIResources = append(list.APIResources, metav1.APIResource{
			Name: k.Resource, SingularName: strings.ToLower(k.name), Kind: k.name, Namespaced: k.namespaced,
			Verbs: metav1.Verbs{"create", "delete", "get", "list", "patch", "update", "watch"},
		})
	}
	return list
}

// openAPI has no schemas. It says that the server validates fields, so that a client does not try to.
func (c *cluster) openAPI(path string) any {
	kinds, served := c.kindsAt(path)
	if len(kinds) == 0 {
		return nil
	}
	paths := map[string]any{}
	for _, k := range kinds {
		paths["/"+path+"/"+k.Resource+"/{name}"] = map[string]any{"patch": map[string]any{
			"x-kubernetes-group-version-kind": metav1.GroupVersionKind(k.in(served)),
			"parameters":                      []any{map[string]string{"name": "fieldValidation", "in": "query"}},
		}}
	}
	return map[string]any{"openapi": "3.0.0", "info": map[string]string{"title": "Kubernetes", "version": served}, "paths": paths}
}
