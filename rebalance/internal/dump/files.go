package dump

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// stdinPath stands for standard input.
	stdinPath = "-"
	// readBytes is how much is read at once.
	readBytes = 64 << 10
)

// file is what is known of the file that is being read.
type file struct {
	// name is for errors.
	name string
	// inBundle is true for a file that was found in a folder or an archive, and false for one that the user named.
	inBundle bool
	quirks   quirks
	// start is the beginning of the text.
	start []byte

	hasDocuments bool
	// hasObjects is true after a Kubernetes object or list of any kind, and isNeeded after one that respread reads.
	hasObjects, isNeeded bool
	// listDepth counts the lists around what is being read.
	listDepth int
}

func displayName(path string) string {
	if path == stdinPath {
		return "standard input"
	}
	return path
}

// readPath reads what the user named.
func (r *reader) readPath(ctx context.Context, path string) error {
	r.file = file{name: displayName(path)}
	if path == stdinPath {
		return r.readStream(ctx, r.Stdin)
	}
	opened, err := os.Open(path)
	if err != nil {
		return err
	}
	defer opened.Close()
	info, err := opened.Stat()
	if err != nil {
		return err
	}
	switch {
	case info.IsDir():
		return r.readFolder(ctx, path)
	case isZipFile(opened):
		return r.readZip(ctx, opened, info.Size())
	case info.Size() > r.textLeft:
		return errDumpTooLarge
	}
	r.file.quirks = r.bundles.layout.observe(fullPath(path))
	return r.readStream(ctx, opened)
}

// fullPath shows the folders around a file, by which a tool's layout is known.
func fullPath(path string) string {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return filepath.ToSlash(path)
	}
	return filepath.ToSlash(absolute)
}

// What a file of each format begins with. A tar file has its mark within its first header.
const (
	gzipMark      = "\x1f\x8b"
	xzMark        = "\xfd7zXZ\x00"
	zipMark       = "PK\x03\x04"
	tarMark       = "ustar"
	tarMarkOffset = 257
)

func isZipFile(opened *os.File) bool {
	start := make([]byte, len(zipMark))
	_, err := opened.ReadAt(start, 0)
	return err == nil && string(start) == zipMark
}

// hasMark looks ahead. A read error comes again with the next read.
func hasMark(in *bufio.Reader, offset int, mark string) bool {
	start, err := in.Peek(offset + len(mark))
	return err == nil && string(start[offset:]) == mark
}

// readStream reads a tar archive or one file's text, with or without gzip.
func (r *reader) readStream(ctx context.Context, stream io.Reader) error {
	in, err := gunzipped(stream)
	switch {
	case err != nil:
		return errorAt(1, err)
	case hasMark(in, 0, zipMark):
		return errors.New("a zip archive cannot be read as a stream: give the path of the .zip file itself")
	case hasMark(in, 0, xzMark):
		return errors.New("it is compressed with xz: pass it through xz -dc, and give -f -")
	case isTar(in):
		return r.readTar(ctx, in)
	}
	return r.readText(ctx, in)
}

// isTar also looks at the byte after the mark, as text may have the word "mustard" in that place.
func isTar(in *bufio.Reader) bool {
	const posix, gnu = tarMark + "\x00", tarMark + "  \x00"
	return hasMark(in, tarMarkOffset, posix) || hasMark(in, tarMarkOffset, gnu)
}

// gunzipped undoes gzip, if the stream has it.
func gunzipped(stream io.Reader) (*bufio.Reader, error) {
	in := bufio.NewReaderSize(stream, readBytes)
	if !hasMark(in, 0, gzipMark) {
		return in, nil
	}
	unzipped, err := gzip.NewReader(in)
	if err != nil {
		return nil, err
	}
	return bufio.NewReader(unzipped), nil
}

// readText reads the JSON or YAML of r.file.
func (r *reader) readText(ctx context.Context, encoded io.Reader) error {
	const startBytes = 16 << 10
	decoded := transform.NewReader(encoded, unicode.BOMOverride(transform.Nop))
	in := bufio.NewReaderSize(limited{ctx, decoded, &r.textLeft}, readBytes)
	start, _ := in.Peek(startBytes) // A read error comes again with the next read.
	r.file.start = bytes.Clone(start)

	read := r.readYAML
	if startsAsJSON(start) {
		read = r.readJSON
	}
	if err := read(&lines{in: in}); err != nil {
		return err
	}
	if !r.file.hasDocuments && !r.file.inBundle {
		return errors.New("it is empty")
	}
	return r.flush()
}

// startsAsJSON tells JSON from YAML, whose flow style starts with a bracket too but has bare keys.
func startsAsJSON(start []byte) bool {
	const space = " \t\r\n"
	start = bytes.TrimLeft(start, space)
	inside := bytes.TrimLeft(start, "[{"+space)
	hasBracket := len(inside) < len(start)
	return hasBracket && (len(inside) == 0 || inside[0] == '"')
}

// limited is a reader that stops when its context ends or no bytes are left.
type limited struct {
	ctx  context.Context
	in   io.Reader
	left *int64
}

func (l limited) Read(p []byte) (int, error) {
	if err := l.ctx.Err(); err != nil {
		return 0, err
	}
	if *l.left < 0 {
		return 0, errDumpTooLarge
	}
	n, err := l.in.Read(p)
	*l.left -= int64(n)
	return n, err
}
