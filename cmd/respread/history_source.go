package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/respread/respread/state"
)

type source string

const (
	fromFile    source = "file"
	fromJournal source = "journal"
	fromEvents  source = "events"
)

// historyFile is the content of a state file: the history of each of its clusters.
type historyFile []history

// readHistory gathers the past of exactly one cluster. The namespace is where to look for Events, if it comes to that.
func (a *app) readHistory(ctx context.Context, clusterID, namespace string) (history, error) {
	file, err := readHistoryFile(a.settings.State)
	noFile := errors.Is(err, fs.ErrNotExist)
	if err != nil && (clusterID != "" || !noFile) {
		return history{}, err
	}
	if clusterID != "" {
		return file.only(func(c state.Cluster) bool { return c.ID == clusterID })
	}

	h, liveErr := a.readLiveHistory(ctx, file, namespace)
	switch {
	case liveErr == nil || ctx.Err() != nil:
		return h, liveErr
	case noFile:
		return history{}, fmt.Errorf("there is no history file at %q, and the journal cannot be read: %w", a.settings.State, liveErr)
	case slices.Contains(h.Sources, fromFile):
		a.log.Warn("showing the history file alone", "error", liveErr)
		return h, nil
	case h.Cluster.ID != "":
		return history{}, liveErr
	}
	return a.withoutCluster(file, liveErr)
}

func readHistoryFile(path string) (historyFile, error) {
	stored := &state.History{Path: path}
	moves, err := stored.Read()
	if err != nil {
		return nil, err
	}
	var file historyFile
	for cluster := range moves {
		suspensions, err := stored.ReadSuspensions(cluster.ID)
		if err != nil {
			return nil, err
		}
		file = append(file, history{Cluster: cluster, Sources: []source{fromFile}, Moves: moves[cluster], Suspensions: suspensions})
	}
	return file, nil
}

// readLiveHistory adds what the cluster knows to the file's part for it. With an error, it returns as much as it had by then.
func (a *app) readLiveHistory(ctx context.Context, file historyFile, namespace string) (history, error) {
	config, client, err := a.connectBriefly(ctx)
	if err != nil {
		return history{}, err
	}
	h := history{Cluster: state.Cluster{Server: config.Host}}
	err = a.addJournal(ctx, client, file, &h)
	if !apierrors.IsForbidden(err) {
		return h, err
	}

	events, eventsErr := a.readEvents(ctx, client, namespace)
	if eventsErr != nil {
		return h, errors.Join(err, eventsErr)
	}
	// This user may be unable to identify the cluster, which leaves its address to go by.
	if h.Cluster.ID == "" {
		if stored, err := file.only(func(c state.Cluster) bool { return c.Server == config.Host }); err == nil {
			h = stored
		}
	}
	h.Sources = append(h.Sources, fromEvents)
	h.Events = events
	h.Moves = mergeMoves(h.Moves, events.moves)
	return h, nil
}

// addJournal identifies the cluster, and fills its history from the file and the journal.
func (a *app) addJournal(ctx context.Context, client kubernetes.Interface, file historyFile, h *history) error {
	system, err := client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("identify the cluster: %w", err)
	}
	cluster := state.Cluster{ID: string(system.UID), Server: h.Cluster.Server}
	*h, err = file.only(func(c state.Cluster) bool { return c.ID == cluster.ID })
	if err != nil && len(file) > 0 {
		a.log.Info("the history file holds only other clusters; --cluster-id shows one", "clusters", file.describe())
	}
	h.Cluster = cluster

	journal, err := state.NewJournalStore(client.CoreV1(), a.settings.LockNamespace).Read(ctx)
	if errors.Is(err, state.ErrNoJournal) {
		return nil
	}
	if err != nil {
		return err
	}
	h.Sources = append(h.Sources, fromJournal)
	h.Moves = mergeMoves(h.Moves, journal.KnownMoves())
	h.Suspensions = mergeSuspensions(h.Suspensions, journal.KnownSuspensions())
	return nil
}

// withoutCluster goes by the server's address, or else takes the file's only cluster.
func (a *app) withoutCluster(file historyFile, why error) (history, error) {
	if len(file) == 0 {
		return history{}, nil
	}
	var server string
	if cluster, err := a.restConfig(); err == nil {
		server = cluster.Host
	}
	h, err := file.only(func(c state.Cluster) bool { return len(file) == 1 || server != "" && c.Server == server })
	if err == nil && !errors.Is(why, errNoCluster) {
		a.log.Warn("showing the history file alone", "cluster", h.Cluster.ID, "server", h.Cluster.Server, "error", why)
	}
	return h, err
}

// only returns the history of the one cluster that is wanted.
func (f historyFile) only(wanted func(state.Cluster) bool) (history, error) {
	var found []history
	for _, h := range f {
		if wanted(h.Cluster) {
			found = append(found, h)
		}
	}
	if len(found) != 1 {
		return history{}, fmt.Errorf("choose one of the history file's clusters with --cluster-id: %s", f.describe())
	}
	return found[0], nil
}

func (f historyFile) describe() string {
	var clusters []string
	for _, h := range f {
		clusters = append(clusters, h.Cluster.ID+" ("+h.Cluster.Server+")")
	}
	slices.Sort(clusters)
	return strings.Join(clusters, ", ")
}

// mergeMoves adds what other processes did since the file was written. It leaves out
// moves older than the file's first, which retention has dropped.
func mergeMoves(stored, latest []state.Move) []state.Move {
	var oldest string
	if len(stored) > 0 {
		oldest = stored[0].ID
	}
	for _, move := range latest {
		if move.ID >= oldest {
			stored = withMove(stored, move)
		}
	}
	return stored
}

// withMove puts a move into a list that is sorted by ID, unless the list has a later copy of it.
func withMove(moves []state.Move, move state.Move) []state.Move {
	i, found := slices.BinarySearchFunc(moves, move.ID, func(m state.Move, id string) int { return strings.Compare(m.ID, id) })
	if !found {
		return slices.Insert(moves, i, move)
	}
	if !moves[i].IsLaterThan(&move) {
		moves[i] = move
	}
	return moves
}

func mergeSuspensions(stored, latest []state.Suspension) []state.Suspension {
	for _, suspension := range latest {
		i, found := slices.BinarySearchFunc(stored, suspension.ID(), func(s state.Suspension, id string) int { return strings.Compare(s.ID(), id) })
		switch {
		case !found:
			stored = slices.Insert(stored, i, suspension)
		case suspension.IsLaterThan(stored[i]):
			stored[i] = suspension
		}
	}
	return stored
}
