package dump

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v3"
)

// parse fills in the piece's values.
func (p *piece) parse(q quirks) error {
	if countValueMarks(p.text) > maxYAMLMarks {
		return errorAt(p.line, errTooManyValues)
	}
	var document yaml.Node
	if err := yaml.Unmarshal(p.text, &document); err != nil {
		return p.locate(err)
	}
	if len(document.Content) == 0 || document.Content[0].Tag == "!!null" {
		return nil
	}
	root := document.Content[0]
	nodes := []*yaml.Node{root}
	switch {
	case p.role == someItems && root.Kind == yaml.SequenceNode:
		nodes = root.Content
	case p.role == afterItems && root.Kind != yaml.MappingNode:
		return errorAt(p.line, fmt.Errorf("%w: the list ends in a part of a line", errCutShort))
	case p.role == beforeItems && root.Kind != yaml.MappingNode:
		return errorAt(p.line, errNotAnObject)
	}
	c := converter{quirks: q, bytesLeft: min(aliasGrowth*len(p.text), 2*maxObjectBytes)}
	for _, node := range nodes {
		line := p.line + node.Line - 1
		text, err := c.toJSON(node)
		if err != nil {
			return errorAt(line, err)
		}
		p.values = append(p.values, value{text, line})
	}
	p.text = nil
	return nil
}

// countValueMarks bounds the number of values before they are parsed: each but the first has one of these marks.
func countValueMarks(text []byte) int {
	count := 0
	for _, mark := range []byte("-?:,[{") {
		count += bytes.Count(text, []byte{mark})
	}
	return count
}

// The library gives the line only in its message, and leaves out line 1.
var yamlError = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// locate turns the line within the piece, which the library's error gives, into the line within the file.
func (p *piece) locate(err error) error {
	message := err.Error()
	line := p.line
	if match := yamlError.FindStringSubmatch(message); match != nil {
		message = message[len(match[0]):]
		if within, err := strconv.Atoi(match[1]); err == nil {
			line += within - 1
		}
	}
	return errorAt(line, fmt.Errorf("invalid YAML, or cut short: %s", message))
}

// converter turns parsed YAML into JSON. sigs.k8s.io/yaml would do that in one call, but it gives no line
// for an item, reads the label value "no" as false, and lets aliases of a long text fill all memory.
type converter struct {
	quirks quirks
	// bytesLeft is how much more the YAML may expand to.
	bytesLeft int
}

func (c *converter) toJSON(node *yaml.Node) ([]byte, error) {
	if err := c.prepare(node, 0); err != nil {
		return nil, err
	}
	var decoded any
	if err := node.Decode(&decoded); err != nil {
		return nil, err
	}
	return json.Marshal(decoded, lenient, json.Deterministic(true))
}

// prepare refuses what would cost far more to decode than its text suggests, and corrects the types of scalars.
func (c *converter) prepare(node *yaml.Node, depth int) error {
	const nodeBytes = 8
	if node.Alias != nil {
		node = node.Alias
	}
	c.bytesLeft -= nodeBytes + len(node.Value)
	if c.bytesLeft < 0 || depth > maxDepth {
		return errors.New("its YAML aliases repeat more text than any dump does")
	}
	if node.Tag == "!!timestamp" {
		node.Tag = "!!str" // A date in a label stays as it is written.
	}
	if node.Kind == yaml.MappingNode {
		if err := checkKeys(node); err != nil {
			return err
		}
	}
	for i, child := range node.Content {
		isKey := node.Kind == yaml.MappingNode && i%2 == 0
		if c.quirks.quotesNulls && !isKey && child.Value == "null" {
			child.Tag = "!!null"
		}
		if err := c.prepare(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// checkKeys comes before the library's check, which compares every pair of keys and words an error for each equal one.
func checkKeys(mapping *yaml.Node) error {
	keys := map[string]bool{}
	// Keys and values alternate.
	for i := 0; i < len(mapping.Content); i += 2 {
		key := mapping.Content[i].Value
		if keys[key] {
			return fmt.Errorf("the key %.80q is repeated; YAML documents need a line of --- between them", key)
		}
		keys[key] = true
		if len(keys) > maxYAMLKeys {
			return errTooManyValues
		}
	}
	return nil
}
