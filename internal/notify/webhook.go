package notify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/belay-run/belay/internal/text"
)

// chatEscaper escapes Slack's three control characters, and breaks with a zero-width
// space the @names that other chat servers take from plain text.
var chatEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b")

// chatText is the notice as a chat server shows it.
func (n Notice) chatText() string {
	return chatEscaper.Replace(fmt.Sprintf("belay in %s, %s: %s", text.Line(filepath.Base(n.Project), 100), n.Kind, n.Message))
}

// discordText is the notice within Discord's 2,000 characters. The message is set as code, where it holds no link and mentions nobody.
func (n Notice) discordText() string {
	quoted := strings.NewReplacer("`", "'", "@", "@\u200b").Replace(text.Line(filepath.Base(n.Project), 100) + ": " + n.Message)
	return fmt.Sprintf("belay, %s:\n```\n%s\n```", n.Kind, text.Head(quoted, 1900))
}

// post sends n to the webhook at address, with up to two retries.
func post(ctx context.Context, address string, n Notice) (err error) {
	if address == "" {
		return nil
	}
	body, err := json.Marshal(struct {
		Notice
		Text    string `json:"text"`
		Content string `json:"content"`
	}{n, n.chatText(), n.discordText()})
	if err != nil {
		return err
	}
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost, address, body)
	if err != nil {
		return errors.New("it is not a URL; correct it with: belay config set notify.webhook URL")
	}
	request.Header.Set("Content-Type", "application/json")
	client := retryablehttp.NewClient()
	client.Logger = nil
	client.RetryMax = 2
	client.RetryWaitMin = time.Second / 2
	client.ErrorHandler = retryablehttp.PassthroughErrorHandler
	// A redirect would turn the POST into a GET, and pass the URL on as the referrer.
	client.HTTPClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	defer client.HTTPClient.CloseIdleConnections()

	response, err := client.Do(request)
	if err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		} else if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		return fmt.Errorf("%s: %w", request.URL.Host, err)
	}
	defer func() { err = errors.Join(err, response.Body.Close()) }()
	if code := response.StatusCode; code/100 != 2 {
		// The body is not quoted: a server's error page repeats the path, which is secret.
		return fmt.Errorf("%s answered %d %s", request.URL.Host, code, http.StatusText(code))
	}
	return nil
}

// maskWebhook takes the secret parts of the webhook's address out of message.
func maskWebhook(message, address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return message
	}
	for _, part := range []string{u.EscapedPath(), u.Path, u.RawQuery} {
		if len(part) > 1 {
			message = strings.ReplaceAll(message, part, "[masked]")
		}
	}
	return message
}
