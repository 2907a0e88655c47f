package webhook

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	// Path is where the API server sends its reviews.
	Path = "/evictions"

	requestTimeout = 10 * time.Second
	// idleTimeout outlasts the API server's own, so that it never sends a review down a connection that is being closed.
	idleTimeout = 2 * time.Minute
	// certificateLife is how long a certificate is used before its files are read again.
	certificateLife = time.Second
)

// Serve starts serving a handler over TLS, until ctx ends. certDir holds tls.crt and tls.key.
func Serve(ctx context.Context, address, certDir string, handler http.Handler, log *slog.Logger) error {
	files := &certificateFiles{dir: certDir, log: log}
	if err := files.load(); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("serve the webhook: %w", err)
	}
	mux := http.NewServeMux()
	mux.Handle("POST "+Path, handler)
	server := &http.Server{
		Handler:      mux,
		TLSConfig:    &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: files.current},
		ReadTimeout:  requestTimeout,
		WriteTimeout: requestTimeout,
		IdleTimeout:  idleTimeout,
		ErrorLog:     slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() {
		if err := server.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
			log.Error("stopped serving the webhook", "error", err)
		}
	}()
	log.Info("serving the webhook", "address", listener.Addr().String())
	return nil
}

// certificateFiles follows a certificate that is renewed in place, as the kubelet does with a Secret's files.
type certificateFiles struct {
	dir string
	log *slog.Logger

	mu          sync.Mutex
	certificate *tls.Certificate
	readAt      time.Time
}

func (c *certificateFiles) load() error {
	c.readAt = time.Now()
	certificate, err := tls.LoadX509KeyPair(filepath.Join(c.dir, corev1.TLSCertKey), filepath.Join(c.dir, corev1.TLSPrivateKeyKey))
	if err != nil {
		return fmt.Errorf("read the webhook's certificate in %s: %w", c.dir, err)
	}
	c.certificate = &certificate
	return nil
}

// current keeps the last good certificate while the files are half written.
func (c *certificateFiles) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.readAt) < certificateLife {
		return c.certificate, nil
	}
	if err := c.load(); err != nil {
		c.log.Warn("keeping the webhook's old certificate", "error", err)
	}
	return c.certificate, nil
}
