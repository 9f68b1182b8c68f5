package main

import (
	"io"
	"net"
	"net/url"
	"sync"
)

// link is a TCP proxy on loopback whose connections can be cut.
type link struct {
	listener net.Listener
	// target gives the URL that a new connection leads to.
	target func() string
	mu     sync.Mutex
	open   map[net.Conn]bool
}

func newLink(target func() string) (*link, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	l := &link{listener: listener, target: target, open: map[net.Conn]bool{}}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go l.carry(client)
		}
	}()
	return l, nil
}

func (l *link) targetURL() *url.URL {
	u, err := url.Parse(l.target())
	if err != nil {
		panic(err) // only the run's own servers are targets
	}
	return u
}

// url is the target's, by way of the link.
func (l *link) url() string {
	u := l.targetURL()
	u.Host = l.listener.Addr().String()
	return u.String()
}

func (l *link) carry(client net.Conn) {
	defer client.Close()
	upstream, err := net.Dial("tcp", l.targetURL().Host)
	if err != nil {
		return
	}
	l.mu.Lock()
	l.open[client] = true
	l.mu.Unlock()
	go func() {
		_, _ = io.Copy(upstream, client)
		_ = upstream.Close()
	}()
	_, _ = io.Copy(client, upstream)
	l.mu.Lock()
	delete(l.open, client)
	l.mu.Unlock()
}

// cut ends every connection, and returns how many there were.
func (l *link) cut() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := len(l.open)
	for conn := range l.open {
		_ = conn.Close()
	}
	clear(l.open)
	return n
}

func (l *link) close() {
	_ = l.listener.Close()
	l.cut()
}
