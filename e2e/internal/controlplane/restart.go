package controlplane

import (
	"context"
	"slices"
)

// RestartAPIServer starts the API server again with more flags, which override the usual ones until the next start.
func (p *Plane) RestartAPIServer(ctx context.Context, flags ...string) error {
	usual := p.apiFlags
	defer func() { p.apiFlags = usual }()
	p.apiFlags = slices.Concat(usual, flags)
	p.StopAPIServer()
	return p.StartAPIServer(ctx)
}
