package respread

import (
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// Record is one line of respread's JSON log.
type Record struct {
	Time     time.Time `json:"time"`
	Level    string    `json:"level"`
	Message  string    `json:"msg"`
	Workload string    `json:"workload"`
	Group    string    `json:"group"`
	Reason   string    `json:"reason"`
	Detail   string    `json:"detail"`
	Pod      string    `json:"pod"`
	From     string    `json:"from"`
	To       string    `json:"to"`
	Targets  []string  `json:"targets"`
	Strategy string    `json:"strategy"`
	Why      string    `json:"why"`
	Step     string    `json:"step"`
	Outcome  string    `json:"outcome"`
	Holder   string    `json:"holder"`
}

// PlansDisagreed begins the warning that the plan which the loop keeps was wrong.
const PlansDisagreed = "the kept plan differed from a full one"

// Log is what respread wrote to standard error.
type Log string

// Records returns the JSON records that have this message, in order. Other lines are left out.
func (l Log) Records(message string) []Record {
	var records []Record
	for line := range strings.Lines(string(l)) {
		var record Record
		if json.Unmarshal([]byte(line), &record) == nil && record.Message == message {
			records = append(records, record)
		}
	}
	return records
}

// Holds returns the hold that stands at the end of the log, by Kind/namespace/name.
func (l Log) Holds() map[string]Record {
	holds := map[string]Record{}
	for _, record := range l.Records("holding") {
		holds[record.Workload] = record
	}
	for _, record := range slices.Concat(l.Records("no longer held"), l.Records("moving")) {
		if !record.Time.Before(holds[record.Workload].Time) {
			delete(holds, record.Workload)
		}
	}
	return holds
}

// OnlySurged reports whether no move was an eviction.
func (l Log) OnlySurged() bool {
	evicts := func(r Record) bool { return r.Strategy != "surge" }
	return !slices.ContainsFunc(l.Records("moving"), evicts) && len(l.Records("evicting instead")) == 0
}

// Outcomes returns how each move ended, in order.
func (l Log) Outcomes() []string {
	var outcomes []string
	for _, record := range l.Records("move ended") {
		outcomes = append(outcomes, record.Outcome)
	}
	return outcomes
}
