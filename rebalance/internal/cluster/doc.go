// Package cluster says what is in a cluster: nodes, pods, workloads, groups and budgets.
//
// An API object is first cut down to a record, which has only what some rule reads. A
// [Store] collects the records, from watches or from a dump, and a [Snapshot] indexes them
// for the planner, audit and what-if. Records never change once made, so stores and
// snapshots share them freely. A snapshot also shares with the one before it each host and
// namespace that has not changed, and [Changes] says where two differ.
//
// There may be 150,000 pods. A [Decoder] therefore skips most of each object's protobuf,
// by the masks in masks.go, and the replicas of one revision share one [Shape].
//
// Three questions have their one answer here: what a budget allows (budget.go), which pods
// are available (available.go), and which pods are replicas of each other (unit.go).
package cluster
