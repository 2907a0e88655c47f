package dump

import (
	"bytes"
	"errors"
	"io"
	"regexp"
)

// Every YAML library for Go parses a whole document at once, and kubectl writes a whole cluster as one.
// The parsed tree alone takes some fourteen times the size of the text, or 10 GB for 150,000 pods.
// So this file cuts a list into pieces between its items, by indentation alone, and the library parses each piece.

const (
	pieceBytes = 256 << 10
	// piecesAtOnce are parsed in parallel.
	piecesAtOnce = 8
)

// role is the part of a document that a piece is.
type role int

const (
	wholeDocument role = iota
	beforeItems
	someItems
	afterItems
)

// piece is a run of lines that parses by itself.
type piece struct {
	role role
	line int
	text []byte
	// values are the piece's items, or else its one value, or none if it is blank.
	values []value
}

// yamlStream cuts YAML into pieces, and parses several at a time.
type yamlStream struct {
	reader *reader
	// current is the piece to which lines are being added.
	current piece
	// itemIndent is the indentation of the dashes that start items, or noItemYet.
	itemIndent int

	queue      []piece
	queueBytes int
	// items is the list whose parsed pieces are being handed on.
	items *list
}

const noItemYet = -1

func (r *reader) readYAML(text *lines) error {
	s := &yamlStream{reader: r, current: piece{line: 1}}
	for {
		part, err := text.next()
		if errors.Is(err, io.EOF) {
			s.endDocument(text.number)
			return s.flush()
		}
		if err != nil {
			return errorAt(text.number, err)
		}
		if part.startsLine {
			s.addLine(part.text, text.number)
		} else {
			s.current.text = append(s.current.text, part.text...)
		}
		if len(s.current.text) > maxObjectBytes {
			return errorAt(s.current.line, errObjectTooLarge)
		}
		if s.queueBytes >= piecesAtOnce*pieceBytes {
			if err := s.flush(); err != nil {
				return err
			}
		}
	}
}

// addLine adds a line to the current piece, or begins the next piece with it.
func (s *yamlStream) addLine(line []byte, number int) {
	switch {
	case startsWithMark(line, "..."), bytes.HasPrefix(line, []byte("%YAML")):
		s.endDocument(number + 1)
		return
	case s.current.role == wholeDocument && isItemsKey(line):
		s.current.role = beforeItems
		s.itemIndent = noItemYet
		s.cut(someItems, number+1)
		return
	case startsWithMark(line, "---"):
		s.endDocument(number)
	case s.current.role == someItems:
		s.cutBetweenItems(line, number)
	}
	s.current.text = append(s.current.text, line...)
}

// cutBetweenItems begins a new piece if the line ends the items, or starts one and the piece is full.
func (s *yamlStream) cutBetweenItems(line []byte, number int) {
	content := bytes.TrimLeft(line, " ")
	if isBlankOrComment(content) {
		return
	}
	indent := len(line) - len(content)
	hasDash := startsWithMark(content, "-")
	if hasDash && s.itemIndent == noItemYet {
		s.itemIndent = indent
	}
	startsItem := hasDash && indent == s.itemIndent
	switch {
	case startsItem && len(s.current.text) >= pieceBytes:
		s.cut(someItems, number)
	case !startsItem && indent == 0:
		s.cut(afterItems, number)
	}
}

var itemsKey = regexp.MustCompile(`^items:(\s+#.*)?\s*$`)

func isItemsKey(line []byte) bool {
	// The pattern is too slow to try on every line.
	return bytes.HasPrefix(line, []byte("items:")) && itemsKey.Match(line)
}

func isBlankOrComment(content []byte) bool {
	return len(content) == 0 || isSpace(content[0]) || content[0] == '#'
}

// startsWithMark reports whether text starts with the mark as a word of its own.
func startsWithMark(text []byte, mark string) bool {
	rest, found := bytes.CutPrefix(text, []byte(mark))
	return found && (len(rest) == 0 || isSpace(rest[0]))
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

func (s *yamlStream) endDocument(line int) {
	if s.current.role == someItems {
		s.cut(afterItems, line)
	}
	s.cut(wholeDocument, line)
}

// cut queues the current piece and begins the next.
func (s *yamlStream) cut(next role, line int) {
	s.queue = append(s.queue, s.current)
	s.queueBytes += len(s.current.text) + queuedOverhead
	s.current = piece{role: next, line: line}
}

// flush parses the queued pieces, and hands them to the reader in order.
func (s *yamlStream) flush() error {
	queue := s.queue
	s.queue = nil
	s.queueBytes = 0
	parse := func(p *piece) error { return p.parse(s.reader.file.quirks) }
	if err := inParallel(queue, parse); err != nil {
		return err
	}
	for _, p := range queue {
		if err := s.handOn(p); err != nil {
			return err
		}
	}
	return nil
}

func (s *yamlStream) handOn(p piece) error {
	first := value{text: []byte("{}"), line: p.line}
	if len(p.values) > 0 {
		first = p.values[0]
	}
	switch p.role {
	case beforeItems:
		s.items = &list{}
		if err := unmarshal(first.text, s.items); err != nil {
			return errorAt(first.line, err)
		}
	case someItems:
		for _, item := range p.values {
			if err := s.reader.addItem(s.items, item); err != nil {
				return err
			}
		}
	case afterItems:
		return s.reader.endList(s.items, first)
	case wholeDocument:
		if len(p.values) > 0 {
			return s.reader.addDocument(first)
		}
	}
	return nil
}
