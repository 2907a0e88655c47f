package state

import "encoding/json"

// migrateFormat1 adds the fields that a journal of format 1 kept under other names.
func migrateFormat1(text []byte, journal *Journal) error {
	var old struct {
		Halt         *Halt       `json:"halt"`
		EarlierHalts []Halt      `json:"earlierHalts"`
		Suspension   *Suspension `json:"suspension"`
	}
	if err := json.Unmarshal(text, &old); err != nil {
		return err
	}
	if old.Halt != nil {
		journal.Halts = append(journal.Halts, *old.Halt)
	}
	journal.Halts = append(journal.Halts, old.EarlierHalts...)
	if old.Suspension != nil {
		journal.Suspensions = append(journal.Suspensions, *old.Suspension)
	}
	return nil
}
