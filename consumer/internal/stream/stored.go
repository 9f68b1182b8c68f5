package stream

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// getRequest asks for the last message on a subject, or the next on one from a sequence.
type getRequest struct {
	LastBy string `json:"last_by_subj,omitempty"`
	NextBy string `json:"next_by_subj,omitempty"`
	From   uint64 `json:"seq,omitempty"`
}

// StoredMessage is a message as its stream holds it.
type StoredMessage struct {
	Sequence uint64    `json:"seq"`
	Data     []byte    `json:"data"`
	Time     time.Time `json:"time"`
}

// MessageAt returns the message at a sequence, if the stream still holds it.
func (b *Binding) MessageAt(ctx context.Context, stream string, sequence uint64) (StoredMessage, bool, error) {
	return b.stored(ctx, stream, getRequest{From: sequence})
}

// stored asks the stream's leader for a message. The client's GetMsg would take
// the answer of any replica on a stream that allows direct gets.
func (b *Binding) stored(
	ctx context.Context, stream string, get getRequest,
) (m StoredMessage, found bool, err error) {
	request, err := json.Marshal(get)
	if err != nil {
		return m, false, err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	reply, err := b.js.Conn().RequestWithContext(ctx, API(b.js, "STREAM.MSG.GET."+stream), request)
	if err != nil {
		return m, false, fmt.Errorf("read stream %s: %w", stream, err)
	}
	var answer struct {
		Error   *jetstream.APIError `json:"error"`
		Message StoredMessage       `json:"message"`
	}
	switch err := json.Unmarshal(reply.Data, &answer); {
	case err != nil:
		return m, false, err
	case answer.Error == nil:
		return answer.Message, true, nil
	case answer.Error.ErrorCode == jetstream.JSErrCodeMessageNotFound:
		return m, false, nil
	default:
		return m, false, fmt.Errorf("read stream %s: %w", stream, answer.Error)
	}
}
