package dump

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// kubectl cluster-info dump writes each container's log between these marks.
var (
	logStart = []byte("==== START logs for container ")
	logEnd   = []byte("==== END logs for container ")
)

// lines reads a file's text without container logs.
// bufio.Scanner would not do: compact JSON is one line, which may be gigabytes long.
type lines struct {
	in *bufio.Reader
	// number is the line that the last fragment is from.
	number  int
	midLine bool
	inLog   bool
}

// fragment is a line, or a part of a long one.
type fragment struct {
	text       []byte
	startsLine bool
}

// next returns a fragment that is valid until the next call. A line of a log comes back empty, which keeps the numbering.
func (l *lines) next() (fragment, error) {
	text, err := l.in.ReadSlice('\n')
	atEnd := errors.Is(err, io.EOF)
	switch {
	case errors.Is(err, bufio.ErrBufferFull), atEnd && len(text) > 0:
		// The text is good, and only lacks a line break.
	case atEnd && l.inLog:
		return fragment{}, io.ErrUnexpectedEOF
	case err != nil:
		return fragment{}, err
	}

	startsLine := !l.midLine
	l.midLine = text[len(text)-1] != '\n'
	if startsLine {
		l.number++
	}
	if startsLine && bytes.HasPrefix(text, logStart) {
		l.inLog = true
	}
	if !l.inLog {
		return fragment{text, startsLine}, nil
	}
	// A log need not end in a line break, so the mark may be anywhere.
	l.inLog = !bytes.Contains(text, logEnd)
	if l.midLine {
		return fragment{nil, startsLine}, nil
	}
	return fragment{text[len(text)-1:], startsLine}, nil
}
