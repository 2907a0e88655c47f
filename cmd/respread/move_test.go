package main

import (
	"strings"
	"testing"
)

func TestMoveRefusesWhatIsNotOnePod(t *testing.T) {
	isolate(t)
	for args, text := range map[string]string{
		"":                      "accepts between 1 and 2",
		"deploy/web":            "move takes one pod",
		"web-0 web-1":           "move takes one pod",
		"web-0 --to=":           "--to needs the name of a node",
		"pod/bank/web-0 -n own": "move takes one pod",
	} {
		invoke(t, append([]string{"move"}, strings.Fields(args)...)...).want(t, 1, text)
	}
}
