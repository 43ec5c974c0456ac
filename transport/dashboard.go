package transport

import (
	"cmp"
	"context"
	"net/url"
	"strconv"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/usage"
	"github.com/allot/allot/api"
	"github.com/allot/allot/internal/security"
	"github.com/allot/allot/internal/survey"
	"github.com/allot/allot/transport/internal/dashboard"
)

// dashboardPage is the one route that a link on another site may open.
const dashboardPage = "GET /{$}"

// eachDashboardRoute lists the dashboard's routes, which are not part of the API. The static files need no
// token: they reveal nothing about the cluster, and must load before the page can ask for one.
func eachDashboardRoute(route func(pattern string, allowed security.Roles, serve handler)) {
	var summary dashboard.Memo[survey.Summary]
	var used dashboard.Memo[dashboard.Usage]
	queue := dashboard.NewQueue()
	domains := dashboard.Memos[domainsPage, survey.Domains]{MaxKeys: dashboard.WatchedPages}
	route(dashboardPage, anyone, (*exchange).dashboardFile)
	route("GET /dashboard/static/{file...}", anyone, (*exchange).dashboardFile)
	route("GET /dashboard/summary", readers, func(x *exchange) error { return x.summarize(&summary) })
	route("GET /dashboard/usage", readers, func(x *exchange) error { return x.sumUsage(&used) })
	route("GET /dashboard/nodes", readers, (*exchange).nodes)
	route("GET /dashboard/requests", readers, func(x *exchange) error { return x.listQueue(queue) })
	route("GET /dashboard/capacity", readers, func(x *exchange) error { return x.listDomains(&domains) })
	route("GET /dashboard/accounts", readers, plotAccounts())
	route("GET /dashboard/roles", readers, search(survey.Reader.Roles))
	route("GET /dashboard/agents", readers, search(survey.Reader.Agents))
	route("GET /dashboard/agents/{id}", readers, detail(survey.Reader.Agent, "agent"))
	route("GET /dashboard/frameworks", readers, search(survey.Reader.Frameworks))
	route("GET /dashboard/frameworks/{id}", readers, detail(survey.Reader.Framework, "framework"))
}

func (x *exchange) dashboardFile() error {
	content, found := dashboard.File(cmp.Or(x.r.PathValue("file"), "index.html"), x.w.Header())
	if !found {
		return allocator.CodeNotFound.Errorf("there is no file %.200q", x.r.URL.Path)
	}
	_, err := x.Write(content)
	abortOn(err)
	return nil
}

// summarize answers from this node's replica, as search and detail do, so the page works without a quorum.
func (x *exchange) summarize(memo *dashboard.Memo[survey.Summary]) error {
	summary := memo.Get(func() survey.Summary { return x.node.FSM().View().Allocator.Survey().Summary() })
	view := x.node.FSM().View()
	return x.ok(struct {
		Node   api.Status `json:"node"`
		Master api.Master `json:"master"`
		Paused bool       `json:"paused"`
		survey.Summary
	}{x.node.Status(), view.MasterNow(), view.Allocator.Paused(), summary})
}

// sumUsage needs the leader's samples. They are not in the log, so it waits for no barrier.
func (x *exchange) sumUsage(memo *dashboard.Memo[dashboard.Usage]) error {
	return x.serveAtLeader(nil, func(context.Context) error {
		view := x.node.FSM().View()
		return x.ok(memo.Get(func() dashboard.Usage {
			return dashboard.SumUsage(view.Allocator.Survey(), func(agent string) (usage.View, error) { return x.node.Usage(view, agent) })
		}))
	})
}

// nodes lists the members with the state of each as the leader sees it, which /v1/status lacks.
func (x *exchange) nodes() error {
	return x.serveAtLeader(nil, func(ctx context.Context) error {
		members, err := x.node.Members(ctx)
		if err != nil {
			return err
		}
		return x.ok(api.Members{Items: members})
	})
}

// errResting answers a viewer whose page is new while the node rests from others. The page asks again by itself.
var errResting = allocator.CodeOverloaded.Errorf("this node limits its work for the dashboard; the list will follow shortly")

// listQueue needs the leader's clock for ages and starts. A replica's stands still while nothing is written.
func (x *exchange) listQueue(queue *dashboard.Queue) error {
	wanted, err := x.parseSearch()
	if err != nil {
		return err
	}
	return x.serveAtLeader(nil, func(context.Context) error {
		page, ready := queue.Page(x.node.FSM().View().Allocator, wanted, x.node.Now())
		if !ready {
			return errResting
		}
		return x.ok(page)
	})
}

type domainsPage struct {
	attribute string
	page      int
}

func (x *exchange) listDomains(memos *dashboard.Memos[domainsPage, survey.Domains]) error {
	values, err := x.parameters("by", "page")
	if err != nil {
		return err
	}
	page, err := parsePage(values)
	if err != nil {
		return err
	}
	reader := x.node.FSM().View().Allocator.Survey()
	domains, ready := memos.One(domainsPage{values.Get("by"), page}, func(p domainsPage) survey.Domains { return reader.Domains(p.attribute, p.page) })
	if !ready {
		return errResting
	}
	return x.ok(domains)
}

func search[T any](find func(survey.Reader, survey.Search) survey.Page[T]) handler {
	return func(x *exchange) error {
		wanted, err := x.parseSearch()
		if err != nil {
			return err
		}
		return x.ok(find(x.node.FSM().View().Allocator.Survey(), wanted))
	}
}

func (x *exchange) parseSearch() (survey.Search, error) {
	values, err := x.parameters("q", "mark", "framework", "role", "page")
	if err != nil {
		return survey.Search{}, err
	}
	// The length is bounded because each word is searched for in each name.
	if len(values.Get("q")) > maxSearchBytes {
		return survey.Search{}, allocator.CodeTooLarge.Errorf("q: it is longer than %d bytes", maxSearchBytes)
	}
	page, err := parsePage(values)
	return survey.Search{Text: values.Get("q"), Mark: values.Get("mark"), Framework: values.Get("framework"), Role: values.Get("role"), Page: page}, err
}

// parsePage counts from 0, though the address counts from 1.
func parsePage(values url.Values) (int, error) {
	page, err := strconv.Atoi(cmp.Or(values.Get("page"), "1"))
	if err != nil || page < 1 {
		return 0, allocator.CodeInvalid.Errorf("page: want a whole number above 0")
	}
	return page - 1, nil
}

// maxSearchBytes leaves room for the longest role.
const maxSearchBytes = 1024

func detail[T any](find func(survey.Reader, string) (T, bool), noun string) handler {
	return func(x *exchange) error {
		id := x.r.PathValue("id")
		if found, known := find(x.node.FSM().View().Allocator.Survey(), id); known {
			return x.ok(found)
		}
		return allocator.CodeNotFound.Errorf("%s: %.255q is not known", noun, id)
	}
}
