package config

import (
	"cmp"
	"io"
	"log/slog"
	"strings"
)

// Log says how the gateway writes to standard error.
type Log struct {
	// Format is text or json.
	Format string `json:"format"`
	// Level is debug, info, warn or error.
	Level string `json:"level"`
}

var logLevels = map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}

func (g *Gateway) completeLog() error {
	g.Log = Log{Format: strings.ToLower(cmp.Or(g.Log.Format, "text")), Level: strings.ToLower(cmp.Or(g.Log.Level, "info"))}
	if g.Log.Format != "text" && g.Log.Format != "json" {
		return g.File.Errorf("/log/format", "must be text or json")
	}
	if _, ok := logLevels[g.Log.Level]; !ok {
		return g.File.Errorf("/log/level", "must be debug (every decision and settlement), info, warn or error")
	}
	return nil
}

// Threshold returns the least level that is written.
func (l Log) Threshold() slog.Level { return logLevels[l.Level] }

// Logger returns a logger in l's format. The level is apart so that it can change.
func (l Log) Logger(out io.Writer, level slog.Leveler) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if l.Format == "json" {
		return slog.New(slog.NewJSONHandler(out, options))
	}
	return slog.New(slog.NewTextHandler(out, options))
}
