package dump

import (
	"archive/tar"
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// member is a file in a folder or an archive.
type member struct {
	// name is for errors, and path, with slashes, is where it lies.
	name, path string
	// isRegular is false for a pipe, a device, and a link that leads to no file.
	isRegular bool
	open      func() (io.ReadCloser, error)
}

func (r *reader) readFolder(ctx context.Context, folder string) error {
	// The separator makes the walk follow a folder that is itself a link.
	root := folder + string(filepath.Separator)
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		r.file = file{name: path}
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != root && isHidden(entry.Name()):
			return fs.SkipDir
		case entry.IsDir():
			return nil
		}
		target, err := os.Stat(path)
		return r.readMember(ctx, member{
			name:      path,
			path:      fullPath(path),
			isRegular: err == nil && target.Mode().IsRegular(),
			open:      func() (io.ReadCloser, error) { return os.Open(path) },
		})
	})
}

func (r *reader) readZip(ctx context.Context, opened io.ReaderAt, size int64) error {
	archiveName := r.file.name
	archive, err := zip.NewReader(opened, size)
	if err != nil {
		return damagedArchive(err)
	}
	for _, entry := range archive.File {
		if entry.Mode().IsDir() {
			continue
		}
		err := r.readMember(ctx, member{
			name:      archiveName + ": " + entry.Name,
			path:      strings.ReplaceAll(entry.Name, `\`, "/"), // as Windows PowerShell writes them
			isRegular: entry.Mode().IsRegular(),
			open:      entry.Open,
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) readTar(ctx context.Context, stream io.Reader) error {
	archiveName := r.file.name
	// What is skipped counts too, since it has to be unpacked to get past it.
	unpacked := limited{ctx, stream, &r.archivesLeft}
	archive := tar.NewReader(unpacked)
	for {
		r.file = file{name: archiveName}
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		switch {
		case err != nil:
			return damagedArchive(err)
		case entry.Size > r.archivesLeft:
			return errDumpTooLarge
		case entry.Typeflag == tar.TypeDir, entry.Typeflag == tar.TypeXGlobalHeader:
			continue
		}
		err = r.readMember(ctx, member{
			name:      archiveName + ": " + entry.Name,
			path:      entry.Name,
			isRegular: entry.FileInfo().Mode().IsRegular(),
			open:      func() (io.ReadCloser, error) { return io.NopCloser(archive), nil },
		})
		if err != nil {
			return err
		}
	}
	// gzip verifies its checksum at the very end.
	if _, err := io.Copy(io.Discard, unpacked); err != nil {
		return damagedArchive(err)
	}
	return nil
}

func damagedArchive(err error) error {
	if endsAllReading(err) {
		return err
	}
	return fmt.Errorf("the archive is damaged or cut short: %w", err)
}
