package main

import "testing"

func TestDrainRefusesBadArgumentsBeforeItConnects(t *testing.T) {
	isolate(t)
	for want, args := range map[string][]string{
		"name the nodes":          {},
		"not both":                {"n1", "-l", "pool=old"},
		"would select every node": {"-l", " "},
		"--selector:":             {"-l", "a=(b"},
		"--pod-selector:":         {"n1", "--pod-selector", "a=(b"},
		"takes no namespace":      {"n1", "-n", "shop"},
		"at least 1":              {"n1", "--parallel", "0"},
		"must not be negative":    {"n1", "--timeout", "-1s"},
		"--dry-run":               {"n1", "--dry-run=perhaps"},
	} {
		invoke(t, append([]string{"drain"}, args...)...).want(t, 1, want)
	}
}
