package pdu_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cellpost/cellpost/agent/pdu"
)

func TestEveryStatus(t *testing.T) {
	next := 0
	for _, span := range []struct {
		last             int
		final, delivered bool
		words            string
	}{
		{0x00, true, true, "delivered"},
		{0x01, true, true, "without proof"},
		{0x02, true, true, "replaced"},
		{0x0F, true, false, "reserved"},
		{0x1F, true, true, "completed"},
		{0x25, false, false, "still trying"},
		{0x2F, false, false, "reserved"},
		{0x3F, false, false, "still trying"},
		{0x45, true, false, "failed"},
		{0x46, true, false, "expired"},
		{0x49, true, false, "failed"},
		{0x4F, true, false, "reserved"},
		{0x5F, true, false, "failed"},
		{0x65, true, false, "gave up"},
		{0x6F, true, false, "reserved"},
		{0x7F, true, false, "gave up"},
		{0xFF, true, false, "reserved"},
	} {
		for ; next <= span.last; next++ {
			status := pdu.Status(next)
			name := fmt.Sprintf("0x%02X (%s)", next, status)
			want(t, name+" is final", status.Final(), span.final)
			want(t, name+" is delivered", status.Delivered(), span.delivered)
			want(t, name+" says "+span.words, strings.Contains(status.String(), span.words), true)
		}
	}
}
