package dump

import (
	"context"
	"errors"
	"fmt"
	"io"
)

// The limits. A cluster of 150,000 pods takes about 2 GiB as indented JSON, and etcd stores no object over a few MiB.
const (
	maxDumpBytes   = 16 << 30
	maxObjectBytes = 16 << 20
	maxObjects     = 5_000_000
	// maxTokens bounds an object's names, values and brackets, as two bytes of text can be a struct of 400.
	maxTokens = 200_000
	// maxYAMLMarks does so before YAML is parsed. It allows for marks within strings.
	maxYAMLMarks = 1_000_000
	// maxYAMLKeys is for one mapping, in which the decoder compares each key with every other.
	maxYAMLKeys = 10_000
	// aliasGrowth is how many times larger than its text YAML may become.
	aliasGrowth = 50
	// maxListDepth is for lists within lists.
	maxListDepth = 8
	// maxDepth is also where the JSON and YAML parsers stop.
	maxDepth = 10_000
)

var (
	errCutShort       = errors.New("the dump is cut short")
	errNotAnObject    = errors.New("this is not a Kubernetes object: expected what kubectl get writes with -o json or -o yaml")
	errManifest       = errors.New("this is a plain manifest, which does not say where pods run: expected what kubectl get writes with -o json or -o yaml")
	errDumpTooLarge   = fmt.Errorf("the dump is larger than the limit of %d GiB", maxDumpBytes>>30)
	errObjectTooLarge = fmt.Errorf("one object is larger than the limit of %d MiB", maxObjectBytes>>20)
	errTooManyValues  = errors.New("one object has too many fields and list items, far more than a real one")
	errTooManyObjects = fmt.Errorf("the dump has more than the limit of %d objects", maxObjects)
)

// endsAllReading is true of an error that is not about one file, so that skipping the file would not help.
func endsAllReading(err error) bool {
	return errors.Is(err, errDumpTooLarge) || errors.Is(err, errTooManyObjects) ||
		errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

func errorAt(line int, err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errCutShort
	}
	return fmt.Errorf("line %d: %w", max(line, 1), err)
}
