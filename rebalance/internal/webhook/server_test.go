package webhook

import (
	"bytes"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/util/cert"
)

var quiet = slog.New(slog.DiscardHandler)

func writeFile(t *testing.T, dir, name string, content []byte) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
		t.Fatal(err)
	}
}

func newKeyPair(t *testing.T, host string) (certificate, key []byte) {
	t.Helper()
	certificate, key, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	return certificate, key
}

func TestARenewedCertificateIsPickedUpOnceItIsWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		files := &certificateFiles{dir: t.TempDir(), log: quiet}
		expectHost := func(want string) {
			t.Helper()
			time.Sleep(certificateLife)
			got, err := files.current(nil)
			if err != nil || got.Leaf.DNSNames[0] != want {
				t.Fatalf("got %v and %v, want the certificate of %s", got.Leaf.DNSNames, err, want)
			}
		}
		certificate, key := newKeyPair(t, "old")
		writeFile(t, files.dir, "tls.crt", certificate)
		writeFile(t, files.dir, "tls.key", key)
		expectHost("old")

		certificate, key = newKeyPair(t, "new")
		writeFile(t, files.dir, "tls.crt", certificate)
		expectHost("old")
		writeFile(t, files.dir, "tls.key", key)
		expectHost("new")
	})
}

func TestAMissingCertificateIsAnErrorAtTheStart(t *testing.T) {
	err := Serve(t.Context(), "127.0.0.1:0", t.TempDir(), nil, quiet)
	if err == nil || !strings.Contains(err.Error(), "tls.crt") {
		t.Errorf("got %v, want an error that names the file", err)
	}
}

func TestABodyThatIsNoReviewIsABadRequest(t *testing.T) {
	for _, body := range []string{"", "{", "{}", `{"request": 1}`} {
		out := httptest.NewRecorder()
		New(Config{Log: quiet}).ServeHTTP(out, httptest.NewRequest(http.MethodPost, Path, bytes.NewBufferString(body)))
		if out.Code != http.StatusBadRequest {
			t.Errorf("%q got the status %d", body, out.Code)
		}
	}
}
