package state

import "encoding/json"

// An Event carries its move or hold in an annotation, for those who may read a namespace's Events but not the journal.
const (
	moveAnnotation = "respread.io/move"
	holdAnnotation = "respread.io/hold"
)

// MoveAnnotations returns the annotations of an Event about a move.
func MoveAnnotations(move Move) map[string]string {
	move.Before = Baseline{}
	move.Steered = nil
	move.Detail = clip(move.Detail)
	return annotate(moveAnnotation, move)
}

// HoldAnnotations returns the annotations of an Event about a hold.
func HoldAnnotations(hold Hold) map[string]string {
	hold.Message = clip(hold.Message)
	return annotate(holdAnnotation, hold)
}

func annotate[T Move | Hold](key string, record T) map[string]string {
	text, err := json.Marshal(record)
	if err != nil {
		return nil // the Event is still worth having
	}
	return map[string]string{key: string(text)}
}

// AnnotatedMove returns the move that an Event carries, and whether it carries a sound one.
func AnnotatedMove(annotations map[string]string) (Move, bool) {
	var move Move
	err := json.Unmarshal([]byte(annotations[moveAnnotation]), &move)
	return move, err == nil && move.check() == nil && len(move.Steps) > 0
}

// AnnotatedHold returns the hold that an Event carries, and whether it carries a sound one.
func AnnotatedHold(annotations map[string]string) (Hold, bool) {
	var hold Hold
	err := json.Unmarshal([]byte(annotations[holdAnnotation]), &hold)
	return hold, err == nil && hold.Workload.check() == nil
}
