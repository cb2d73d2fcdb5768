package oracle_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
)

type fields = map[string]any

// An author writes editions of one application. Each choice is made again with some
// chance, so that an edition differs from the last in a few fields.
type author struct {
	random  *rand.Rand
	choices map[string]int
	// clientSide allows what only a client-side apply can do.
	clientSide bool
}

func newAuthor(seed uint64, clientSide bool) *author {
	return &author{rand.New(rand.NewPCG(seed, 15)), map[string]int{}, clientSide}
}

// pick returns one of the options. nil leaves a field out.
func (a *author) pick(name string, options ...any) any {
	if _, made := a.choices[name]; !made || a.random.IntN(3) == 0 {
		a.choices[name] = a.random.IntN(len(options))
	}
	return options[a.choices[name]]
}

func present(all fields) fields {
	for name, value := range all {
		if value == nil {
			delete(all, name)
		}
	}
	return all
}

func listOf(elements ...any) any {
	if elements = slices.DeleteFunc(elements, func(element any) bool { return element == nil }); len(elements) == 0 {
		return nil
	}
	return elements
}

func (a *author) texts(name string, keys ...string) fields {
	all := fields{"always": "there"}
	for _, key := range keys {
		all[key] = a.pick(name+key, nil, "one", "two", "")
	}
	return present(all)
}

func (a *author) object(version, kind, name string, rest fields) fields {
	rest["apiVersion"], rest["kind"] = version, kind
	rest["metadata"] = fields{"name": name, "labels": a.texts(name+"label", "tier"), "annotations": a.texts(name+"note", "example.com/note")}
	return present(rest)
}

func (a *author) variable(of, name string) any {
	return a.pick(of+name, nil, fields{"name": name, "value": "one"}, fields{"name": name, "value": "two"},
		fields{"name": name, "valueFrom": fields{"secretKeyRef": fields{"name": "keys", "key": "always"}}})
}

func (a *author) pod(of string) fields {
	main := present(fields{
		"name": "main", "image": a.pick(of+"image", "app:1", "app:2"),
		"args":      a.pick(of+"args", nil, []any{"a"}, []any{"a", "b"}),
		"env":       listOf(fields{"name": "ALWAYS", "value": "there"}, a.variable(of, "A"), a.variable(of, "B")),
		"resources": a.pick(of+"resources", nil, fields{}, fields{"limits": fields{"cpu": 0.5}}, fields{"limits": fields{"memory": "1Gi"}}),
		"ports":     listOf(a.pick(of+"http", nil, fields{"containerPort": 80}), a.pick(of+"admin", nil, fields{"containerPort": 81, "name": "admin"})),
		"readinessProbe": a.pick(of+"probe", nil, fields{"httpGet": fields{"port": 80}}, fields{"tcpSocket": fields{"port": 80}},
			fields{"exec": fields{"command": []any{"true"}}, "periodSeconds": 3}),
	})
	side := fields{"name": "side", "image": "side"}
	if a.clientSide {
		side["env"] = []any{fields{"name": "TWICE", "value": "default"}, fields{"name": "TWICE", "value": "mine"}}
	}
	return fields{
		"metadata": present(fields{"labels": fields{"app": of}, "annotations": a.pick(of+"sum", nil, fields{"sum": "1"}, fields{"sum": "2"})}),
		"spec": present(fields{
			"containers":   listOf(main, a.pick(of+"side", nil, side)),
			"nodeSelector": a.pick(of+"where", nil, fields{"a": "1"}, fields{"a": "1", "b": "2"}),
			"volumes": a.pick(of+"volume", nil, []any{fields{"name": "v", "emptyDir": fields{}}},
				[]any{fields{"name": "v", "configMap": fields{"name": "settings"}}}),
		}),
	}
}

func (a *author) workload(kind, name string, spec fields) fields {
	spec["replicas"], spec["selector"], spec["template"] = 0, fields{"matchLabels": fields{"app": name}}, a.pod(name)
	spec["minReadySeconds"] = a.pick(name+"ready", nil, 1, 2)
	return a.object("apps/v1", kind, name, fields{"spec": present(spec)})
}

// edition returns the next set of objects.
func (a *author) edition() []fields {
	strategies := []any{nil, fields{"type": "RollingUpdate", "rollingUpdate": fields{"maxSurge": 2}}}
	if a.clientSide {
		strategies = append(strategies, fields{"type": "Recreate"})
	}
	all := []fields{
		a.object("v1", "ConfigMap", "settings", fields{"data": a.texts("data", "a", "b", "c")}),
		a.object("v1", "Secret", "keys", fields{
			"data":       present(fields{"always": "dGhlcmU=", "old": a.pick("old", nil, "b25l", "dHdv")}),
			"stringData": fields{"plain": a.pick("plain", "one", "two")},
		}),
		a.object("v1", "Service", "web", fields{"spec": present(fields{
			"clusterIP": "None", "selector": a.pick("selector", fields{"app": "web"}, fields{"app": "web", "track": "stable"}),
			"publishNotReadyAddresses": a.pick("publish", nil, true),
			"ports": listOf(fields{"name": "http", "port": 80, "targetPort": a.pick("target", 80, "admin")},
				a.pick("metrics", nil, fields{"name": "metrics", "port": 90})),
		})}),
		a.workload("Deployment", "web", fields{"strategy": a.pick("strategy", strategies...)}),
		a.workload("StatefulSet", "db", fields{"serviceName": "web", "updateStrategy": fields{"type": "RollingUpdate", "rollingUpdate": fields{}}}),
		a.object("oracle.example.com/v1", "Widget", "widget", fields{"spec": present(fields{
			"size": a.pick("size", nil, 1, 2), "parts": a.pick("parts", nil, []any{"x"}, []any{"x", "y"}), "tags": a.texts("tags", "a"),
		})}),
	}
	for i := range 2 {
		if name := fmt.Sprint("extra-", i); a.pick(name, false, true) == true {
			all = append(all, a.object("v1", "ConfigMap", name, fields{"data": a.texts(name, "a")}))
		}
	}
	return all
}

// layers are values files to go over one another, in spellings that YAML reads oddly.
// Helm 3 reads only the first document of a file.
func (a *author) layers(manyDocuments bool) []string {
	middle := "---\ntyped: {c: 3}\n"
	if manyDocuments {
		middle = "---\n" + middle + "---\ntyped: {d: 4}\n"
	}
	spelling := func(name string) any {
		return a.pick(name, "no", "on", "'no'", "1000000", "1.0", "010", "~", "[1, 2]", "{inner: 3}", "{other: y}", "2026-01-02")
	}
	return []string{
		fmt.Sprintf("typed:\n  a: %s\n  b: %s\n", spelling("a0"), spelling("b0")),
		a.pick("middle", "", "# nothing\n", middle).(string),
		fmt.Sprintf("\ufefftyped:\r\n  a: %s\r\n", spelling("a1")),
	}
}
