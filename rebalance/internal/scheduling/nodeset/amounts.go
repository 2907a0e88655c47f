package nodeset

import (
	"math/bits"

	"github.com/respread/respread/rebalance/internal/cluster"
)

// Amounts is an index of how much each node has of one thing, such as free memory.
// It holds the amounts bit by bit, so that one step compares 64 nodes.
type Amounts struct {
	measure func(*cluster.Host) int64
	amounts []uint64
	// withBit has, for each word of a Set and each bit of an amount, the nodes whose amount has that bit.
	withBit [][wordBits]uint64
	// width is the number of bits in the largest amount so far.
	width int
	// stale is the nodes that must be measured again.
	stale Set
}

// NewAmounts returns an index of all of a cluster's nodes. A negative amount counts as none.
func NewAmounts(all Set, measure func(*cluster.Host) int64) *Amounts {
	return &Amounts{
		measure: measure,
		amounts: make([]uint64, len(all.hosts)),
		withBit: make([][wordBits]uint64, len(all.words)),
		stale:   all.Clone(),
	}
}

// Invalidate notes that a node's amount may have changed.
func (a *Amounts) Invalidate(host *cluster.Host) { a.stale.Add(host) }

// KeepAtLeast removes from a set the nodes that have less than is wanted, which must be positive.
func (a *Amounts) KeepAtLeast(nodes Set, wanted int64) {
	a.refresh()
	top := max(a.width, bits.Len64(uint64(wanted))) - 1
	// From the highest bit down, tied is the nodes whose amounts have matched the wanted one so far.
	for i, tied := range nodes.words {
		for bit := top; bit >= 0 && tied != 0; bit-- {
			have := a.withBit[i][bit]
			if wanted&(1<<bit) == 0 {
				tied &^= have // these have more, and stay
			} else {
				nodes.words[i] &^= tied &^ have // these have less
				tied &= have
			}
		}
	}
}

func (a *Amounts) refresh() {
	for host := range a.stale.All() {
		amount := uint64(max(0, a.measure(host)))
		for changed := amount ^ a.amounts[host.Index]; changed != 0; changed &= changed - 1 {
			a.withBit[host.Index/wordBits][bits.TrailingZeros64(changed)] ^= 1 << (host.Index % wordBits)
		}
		a.amounts[host.Index] = amount
		a.width = max(a.width, bits.Len64(amount))
	}
	a.stale.Clear()
}
