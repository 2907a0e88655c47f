package controlplane

import (
	"context"
	"fmt"
	"net/url"

	"go.etcd.io/etcd/server/v3/embed"
)

// etcdQuota leaves room for the benchmark's largest cluster.
const etcdQuota = 8 << 30

// startEtcd starts etcd and returns its URL. The API server waits for it to answer.
func (p *Plane) startEtcd(ctx context.Context) (string, error) {
	var client, peer url.URL
	for _, u := range []*url.URL{&client, &peer} {
		port, err := p.ReservePort()
		if err != nil {
			return "", err
		}
		*u = url.URL{Scheme: "http", Host: fmt.Sprintf("127.0.0.1:%d", port)}
	}
	if p.options.Etcd != "" {
		_, err := p.run(p.options.Etcd, "--data-dir="+p.path("etcd-data"), fmt.Sprint("--quota-backend-bytes=", etcdQuota),
			"--listen-client-urls="+client.String(), "--advertise-client-urls="+client.String(),
			"--listen-peer-urls="+peer.String(), "--initial-advertise-peer-urls="+peer.String(),
			"--initial-cluster=default="+peer.String(), "--unsafe-no-fsync")
		return client.String(), err
	}

	config := embed.NewConfig()
	config.Dir, config.UnsafeNoFsync, config.QuotaBackendBytes = p.path("etcd-data"), true, etcdQuota
	config.ListenClientUrls, config.AdvertiseClientUrls = []url.URL{client}, []url.URL{client}
	config.ListenPeerUrls, config.AdvertisePeerUrls = []url.URL{peer}, []url.URL{peer}
	config.InitialCluster = config.InitialClusterFromName(config.Name)
	config.LogLevel, config.LogOutputs = "error", []string{p.path("etcd.log")}
	config.TickMs, config.ElectionMs = 20, 100 // a lone member has nobody to wait for
	etcd, err := embed.StartEtcd(config)
	if err != nil {
		return "", fmt.Errorf("start etcd: %w", err)
	}
	p.onStop(etcd.Close)
	select {
	case <-etcd.Server.ReadyNotify():
		return client.String(), nil
	case <-ctx.Done():
		return "", fmt.Errorf("wait for etcd: %w", ctx.Err())
	}
}
