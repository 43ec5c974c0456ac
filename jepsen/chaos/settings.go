package chaos

// These are the same for all servers of a program, and change only while none runs.
var (
	// Bug is the name of the one that is planted, if any is.
	Bug string
	// Sizes replace some of Allot's constants.
	Sizes map[SizeName]int
)

// A SizeName names a constant that hides a corner when it is large.
type SizeName string

// The constants that can be replaced.
const (
	AppendEntries    SizeName = "entries in an append"
	AppendBytes      SizeName = "bytes in an append"
	TrailingEntries  SizeName = "entries behind a snapshot"
	SnapshotEntries  SizeName = "entries between snapshots"
	SnapshotMillis   SizeName = "ms between snapshots"
	JournalSectors   SizeName = "sectors in the journal"
	EntriesInFlight  SizeName = "entries in flight"
	EntryBytes       SizeName = "bytes in an entry"
	EntryWork        SizeName = "work in an entry"
	BatchPartBytes   SizeName = "bytes in a batch's part"
	PlanPartBytes    SizeName = "bytes in a plan's part"
	BatchCalls       SizeName = "calls in a batch"
	CallsToSendAhead SizeName = "calls to send ahead"
	Window           SizeName = "batches in a window"
	EventHistory     SizeName = "events in the history"
)

// Size returns the value that replaces a constant, or else the usual one.
func Size(name SizeName, usual int) int {
	if size, drawn := Sizes[name]; drawn {
		return size
	}
	return usual
}
