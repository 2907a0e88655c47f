package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The settings are flat and few. The parsers take a kilobyte for each level of
// nesting and compare each key with every other, so size alone is no limit.
const (
	maxFileSize = 1 << 20
	maxMarks    = 5000
)

// marks are the characters that can begin a level or end a key.
var marks = regexp.MustCompile(`[[{.:=]`)

// readFile stands in for viper's own reader, which folds the case of keys, drops
// those with no value, and passes over a repeated key or a second YAML document.
func readFile(path string) (map[string]any, error) {
	values := map[string]any{}
	if path == "" {
		return values, nil
	}
	text, err := readText(path)
	var pathError *fs.PathError
	if errors.As(err, &pathError) {
		return nil, pathError.Err
	}
	if err != nil || len(bytes.TrimSpace(text)) == 0 {
		return values, err
	}
	if len(marks.FindAllIndex(text, maxMarks+1)) > maxMarks {
		return nil, fmt.Errorf("it has too many keys or levels: more than %d of the characters [{.:=", maxMarks)
	}
	switch strings.ToLower(filepath.Ext(path)) {
	case ".json":
		return values, decodeJSON(text, values)
	case ".toml":
		return values, decodeTOML(text, values)
	}
	return values, decodeYAML(text, values)
}

func readText(path string) ([]byte, error) {
	path, err := expandHome(path)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	raw, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(raw) > maxFileSize {
		return nil, errors.New("it is larger than 1 MiB")
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), raw)
	return text, err
}

func decodeJSON(text []byte, values map[string]any) error {
	err := json.Unmarshal(text, &values)
	var syntax *jsontext.SyntacticError
	if errors.As(err, &syntax) {
		line := 1 + bytes.Count(text[:min(int(syntax.ByteOffset), len(text))], []byte("\n"))
		return fmt.Errorf("line %d: %w", line, syntax.Err)
	}
	if err != nil {
		return fmt.Errorf(`expected an object such as {"settle": "2m"}: %w`, err)
	}
	return nil
}

func decodeTOML(text []byte, values map[string]any) error {
	err := toml.Unmarshal(text, &values)
	var syntax *toml.DecodeError
	if errors.As(err, &syntax) {
		line, _ := syntax.Position()
		return fmt.Errorf("line %d: %w", line, err)
	}
	return err
}

func decodeYAML(text []byte, values map[string]any) error {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		root := document.Content[0]
		switch {
		case root.Tag == "!!null":
			continue
		case root.Kind != yaml.MappingNode:
			return fmt.Errorf(`line %d: expected YAML such as "settle: 2m" (a TOML file's name must end in .toml)`, root.Line)
		case len(values) > 0:
			return fmt.Errorf("line %d: a second YAML document; put all settings in one", root.Line)
		}
		if err := keepAsText(root, new(2*maxFileSize)); err != nil {
			return err
		}
		if err := root.Decode(&values); err != nil {
			return err
		}
	}
}

// keepAsText stops YAML from reading the namespace 007 as 7, or the selector !canary as nothing.
// It takes from the budget what the node will cost to decode, each time that an alias repeats it.
func keepAsText(node *yaml.Node, budget *int) error {
	const nodeCost = 32
	*budget -= nodeCost + len(node.Value)
	if node.Kind == yaml.MappingNode {
		*budget -= nodeCost * len(node.Content) * len(node.Content)
	}
	if *budget < 0 {
		return fmt.Errorf("line %d: it has too many keys or values, counting those that aliases repeat", node.Line)
	}
	if node.Alias != nil {
		return keepAsText(node.Alias, budget)
	}
	if strings.HasPrefix(node.Tag, "!") && !strings.HasPrefix(node.Tag, "!!") {
		return fmt.Errorf("line %d: YAML reads %s as a tag; put the value in quotes", node.Line, node.Tag)
	}
	if node.Kind == yaml.ScalarNode && node.Tag != "!!null" && node.Tag != "!!merge" {
		node.Tag = "!!str"
	}
	for _, child := range node.Content {
		if err := keepAsText(child, budget); err != nil {
			return err
		}
	}
	return nil
}
