package audit

import (
	"fmt"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/respread/respread/rebalance/internal/cluster"
	"github.com/respread/respread/state"
)

// fields is a part of a merge patch or manifest. A nil value removes its field.
type fields map[string]any

// objectName matches what kubectl can only read as a name. A budget may be called --all, and nothing has validated a dump.
var objectName = regexp.MustCompile(`^\w[\w.:-]*$`)

// objectCommand returns "" for an object whose name is not plain.
func objectCommand(verb, kind string, object cluster.Key) string {
	if !objectName.MatchString(object.Namespace) || !objectName.MatchString(object.Name) {
		return ""
	}
	return fmt.Sprintf("kubectl -n %s %s %s %s", object.Namespace, verb, strings.ToLower(kind), object.Name)
}

func patchCommand(kind string, object cluster.Key, patch fields) string {
	const longestLine = 72
	const flags = "--type merge -p "
	command := objectCommand("patch", kind, object)
	if command == "" {
		return ""
	}
	if len(command)+len(flags) > longestLine {
		command += " \\\n "
	}
	return command + " " + flags + quotedYAML(patch)
}

// createCommand uses no here-document, whose end would be missed when it is pasted with an indent.
func createCommand(manifest fields) string {
	return "echo " + quotedYAML(manifest) + " | kubectl create -f -"
}

// runCommand moves no other workload.
func runCommand(workload state.Workload) string {
	if !objectName.MatchString(workload.Kind) {
		return ""
	}
	return "respread run --once " + quote(workload.String())
}

func quotedYAML(value fields) string {
	text, err := yaml.Marshal(value)
	if err != nil {
		panic(err) // It holds only API types, numbers and strings.
	}
	return quote("\n" + strings.TrimSuffix(string(text), "\n"))
}

var plainWord = regexp.MustCompile(`^[\w./=:-]+$`)

// quote makes one shell word of any text. Names in a dump have passed no validation.
func quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
