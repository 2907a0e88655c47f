package dump

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// lenient accepts what the API server accepts, and saves the time of both checks.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

func unmarshalLeniently[T any](text []byte, into *T) error {
	return json.Unmarshal(text, into, lenient)
}

// jsonStream reads JSON documents, and the items of a list one at a time. The library does the parsing.
// What this adds is a limit on one object's size, and line numbers, which the library does not count.
type jsonStream struct {
	lines   *lines
	decoder *jsontext.Decoder
	// unread is the rest of the current fragment, and err is what ended the lines.
	unread []byte
	err    error
	// breaks counts the line breaks given to the decoder.
	breaks int
	// size counts the bytes given to it since a document or item began.
	size int
}

func (r *reader) readJSON(text *lines) error {
	s := &jsonStream{lines: text, breaks: text.number}
	s.decoder = jsontext.NewDecoder(s, lenient)
	for {
		s.size = 0
		start, err := s.decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return s.locate(err)
		}
		switch start.Kind() {
		case '{':
			err = r.readJSONObject(s)
		case '[':
			r.file.hasDocuments = true
			err = r.readJSONItems(s, r.outermostArray())
		default:
			err = r.skipOtherData(s.line())
		}
		if err != nil {
			return err
		}
	}
}

// readJSONObject reads on from an opening brace. It streams the items, if there are any, and gathers the other fields.
func (r *reader) readJSONObject(s *jsonStream) error {
	firstLine := s.line()
	var items *list
	var fields jsonFields
	for s.decoder.PeekKind() != '}' {
		name, err := s.decoder.ReadValue()
		if err != nil {
			return s.locate(err)
		}
		name = name.Clone()
		if string(name) == `"items"` && s.decoder.PeekKind() == '[' && items == nil {
			items = &list{header: readHeader(fields.object())}
			if err := s.skipToken(); err != nil {
				return err
			}
			if err := r.readJSONItems(s, items); err != nil {
				return err
			}
			continue
		}
		content, err := s.decoder.ReadValue()
		if err != nil {
			return s.locate(err)
		}
		fields.add(name, content)
	}
	if err := s.skipToken(); err != nil {
		return err
	}
	text := fields.object()
	switch {
	case items != nil:
		return r.endList(items, value{text, s.line()})
	case readHeader(text).isList():
		return r.endList(&list{}, value{text, s.line()})
	}
	return r.addDocument(value{text, firstLine})
}

// jsonFields puts an object together again from the fields that were read one by one.
type jsonFields struct{ text []byte }

func (f *jsonFields) add(name, content []byte) {
	if len(f.text) > 0 {
		f.text = append(f.text, ',')
	}
	f.text = fmt.Appendf(f.text, "%s:%s", name, content)
}

func (f *jsonFields) object() []byte { return fmt.Appendf(nil, "{%s}", f.text) }

// readJSONItems reads on from an opening bracket.
func (r *reader) readJSONItems(s *jsonStream, items *list) error {
	for {
		s.size = 0
		if s.decoder.PeekKind() == ']' {
			return s.skipToken()
		}
		text, err := s.decoder.ReadValue()
		if err != nil {
			return s.locate(err)
		}
		firstLine := s.line() - countBreaks(text)
		if err := r.addItem(items, value{text.Clone(), firstLine}); err != nil {
			return err
		}
	}
}

// Read feeds the decoder.
func (s *jsonStream) Read(p []byte) (int, error) {
	if s.size > maxObjectBytes {
		return 0, errObjectTooLarge
	}
	// For each item, line counts the breaks in what the decoder has not used yet, so that must be short.
	p = p[:min(len(p), readBytes)]
	n := 0
	for n < len(p) && s.err == nil {
		if len(s.unread) == 0 {
			s.unread, s.err = s.nextText()
		}
		copied := copy(p[n:], s.unread)
		s.unread = s.unread[copied:]
		n += copied
	}
	if n == 0 {
		return 0, s.err
	}
	s.size += n
	s.breaks += countBreaks(p[:n])
	return n, nil
}

// nextText drops indentation, which is most of what kubectl writes, and the --- that may part documents.
func (s *jsonStream) nextText() ([]byte, error) {
	part, err := s.lines.next()
	if !part.startsLine {
		return part.text, err
	}
	text := bytes.TrimPrefix(part.text, []byte("---"))
	return bytes.TrimLeft(text, " "), err
}

func (s *jsonStream) skipToken() error {
	if _, err := s.decoder.ReadToken(); err != nil {
		return s.locate(err)
	}
	return nil
}

// line returns the line that the decoder has reached.
func (s *jsonStream) line() int { return 1 + s.breaks - countBreaks(s.decoder.UnreadBuffer()) }

// locate gives an error of the decoder its position, and plain words.
func (s *jsonStream) locate(err error) error {
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errorAt(s.lines.number, fmt.Errorf("%w: it ends in the middle of a document", errCutShort))
	case !isSyntax:
		return errorAt(s.line(), errors.Unwrap(err))
	}
	unread := s.decoder.UnreadBuffer()
	distance := syntax.ByteOffset - s.decoder.InputOffset()
	before := unread[:min(max(distance, 0), int64(len(unread)))]
	within := ""
	if item := itemPointer.FindString(string(syntax.JSONPointer)); item != "" {
		within = " within " + item // The line says little when there is only one.
	}
	return errorAt(s.line()+countBreaks(before), fmt.Errorf("invalid JSON%s: %w", within, syntax.Err))
}

var itemPointer = regexp.MustCompile(`^/items/\d+`)

func countBreaks(text []byte) int { return bytes.Count(text, []byte("\n")) }
