package played

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/respread/respread/e2e/internal/controlplane"
	"github.com/respread/respread/e2e/internal/proc"
	"github.com/respread/respread/e2e/internal/tools"
)

// Paste runs a command in a directory as an administrator of the cluster would, in a shell that has kubectl.
func (c *Cluster) Paste(ctx context.Context, dir, command string) error {
	kubectl, err := tools.Find(ctx, tools.Kubectl)
	if err != nil {
		return err
	}
	shell := exec.Command("sh", "-ec", `kubectl() { "$KUBECTL" "$@"; }`+"\n"+command)
	shell.Dir = dir
	shell.Env = append(os.Environ(),
		"KUBECTL="+kubectl,
		"KUBECONFIG="+c.Kubeconfig(controlplane.Admin),
		"KUBECACHEDIR="+filepath.Join(c.Dir, "kubectl-cache"),
	)
	if _, err := proc.Output(ctx, shell); err != nil {
		return fmt.Errorf("%s\n%w", command, err)
	}
	return nil
}
