package client

import (
	"context"

	"github.com/allot/allot/allocator"
)

// Settings reads the settings in force. [Session.Configure] changes them.
func (c *Client) Settings(ctx context.Context, options ...ReadOption) (allocator.Configure, error) {
	reply, err := get[struct {
		Settings allocator.Configure `json:"settings"`
	}](ctx, c, "/v1/settings", options...)
	return reply.Settings, err
}
