package event

// Health is a node's live condition.
type Health string

// IsAbsent is a node of the file that has never been applied.
const (
	IsHealthy   Health = "healthy"
	IsUnhealthy Health = "unhealthy"
	IsAbsent    Health = "absent"
)

// A Status is one row of `status`.
type Status struct {
	Name   string `json:"name"`
	Kind   string `json:"kind"`
	Health Health `json:"health"`
	// Orphan is set for a recorded node that the file no longer declares.
	Orphan  bool   `json:"orphan,omitempty"`
	Message string `json:"message,omitempty"`
}
