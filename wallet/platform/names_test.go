package platform

import "testing"

// Records are found by this id, so a release that derived another would lose them.
func TestAnInvitationKeepsItsMandateID(t *testing.T) {
	if got, want := invitation("i").requestID().mandateID(), "500799a9-5085-4628-aa88-b2f55fccc88f"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
