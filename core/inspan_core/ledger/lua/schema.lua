-- The keys of the ledger. operations.py joins the Lua files into one script, and each change of state is one call of it.
--
-- Every key starts with "inspan:1:". R is a run, W a workstream, N the number of one of a run's branches, B a backend.
-- Times are milliseconds on Redis's clock. A list in a field is joined by spaces. A flag is 1, or is missing.
--
-- RUNS
--   runs:all                     zset    R, by the time of its submit or its last change
--   jobs                         hash    a name of a job -> its last R. Those are its fingerprint, and its file in each repository
--   run:R                        hash
--     job                                the blob of the job, as JSON
--     fingerprint, job_file              its names in `jobs`; the path of its file
--     token, revision                    the submit's, so that a repeat of that call is known; how often it has changed
--     settings, recipes                  JSON: RunSettings; the job's own recipes
--     branches, backends                 how many branches; each B that a workstream may use
--     chores                             each W that is one
--     fails_over                         flag: a workstream has several backends
--     state, created, ended, cancelled   running, done, failed or cancelled; two times; a flag
--     delivered                          when a client last took any of its work or answers
--     n:STATE, claimed                   how many workstreams are in each state; when one was last claimed
--     cost, budget                       in US dollars
--     priced                             flag: when it last ended, all of its cost was known
--     submitted_in, submitted_on         the repository or folder that it was submitted from, and the host
--     push, pr, publisher                0 or 1; empty, ready or draft; who pushes: client or worker
--     runs_last, ask_first, achieved     of a goal: the W that waits for all others to end, and two flags
--     forgiven                           how many workstreams were not done when an achieved goal's run was changed
--     trials, last_greens                how many have been planned; JSON: where and when the last green ones ran
--     crowded_greens, crowded_reds       how those ended that ran beside one that they may collide with
--     takes_turns                        flag: its gates have collided
--     only_base                          of `check --gate`: how many branches have no findings yet
--     local_worker, local_worker_pid     in local mode, the run's own worker
--     slots, local:B                     its slots; flag: it serves B
--   run:R:ids                    list    W, in the job's order
--   run:R:ws:W                   hash
--     spec, title, gates                 JSON: Spec; one line; JSON: its gates
--     backends, branch, score            each B that it may use; N; its place among ready work, lowest first
--     choice, refused_by                 a digest of its model and agent binary; each B that will never take its request
--     paused, probes                     when it last met a pause; the P that its attempt is to find out about
--     needs, dependants, unmet           two lists of W; how many needs are not done
--     after, followers                   those that it waits for without needing them, and those that wait so for it
--     added                              flag: it is not from the job's file
--     chore, subjects, merges_base       merge, revert or regate; the W that it reverts or gates again; the base that it merges
--     unpaid                             flag: a chore that goes to no agent for a red gate, until a retry
--     anew, mends                        flags: what earlier attempts saved is void; it has to turn its branch green
--     old_gates                          flag: its gates have changed while this attempt ran
--     priority, attempts                 as in the job
--     budget, max_tokens                 as in the job, unless a retry has raised the budget
--     state, moved, started, ended       see moves.lua; the times of its last move, its first start and its end
--     reason, reason_code                why it is in that state
--     backend, worker, token             of its latest attempt; `token` only while that has its lease
--     doing, reported                    what it is busy with; the token of the last report, so that a repeat is known
--     stop, stop_code, steered           why the running attempt has to stop for good; its code, unless that is a cancel;
--                                        flag: it has a new note
--     ending                             how the attempt ended, until the move that follows has counted it
--     starts, charged                    how many attempts it has had, and how many of them count against `attempts`
--     excuses                            attempts that ended for a fault of their machine
--     crashes, conflicts, rate_limits    lost workers; repairs; pauses in a row
--     cost, unpriced, tokens             US dollars; model calls of unknown cost; tokens
--     subscription, unfit                flags: a plan paid; it failed for want of something on the worker
--     incidents                          one line for each: its code, a space, its text
--     feedback, note                     what the next attempt is told: by inspan, and by the user
--     conversation, conversation_backend its blob, and the B that can resume it
--     finished                           JSON: the answer and output of an agent whose attempt was cut short after it
--     accepted, queued                   flag: only landing is left to do; when it first came to the merge queue
--     work, start, parents, message      its commit that has not landed, what that is compared with, and how it is made
--     tree, accepted_tree                the tree of that; the last that came to the merge queue, until a note
--     work_notes                         what goes with that from one attempt to the next, as in run/work.py
--     fetched                            the `work` that `inspan fetch` has put on a branch
--     answer, output, tips               its last words; the same as JSON; the commits that dependants build on
--     commit, verified                   its last commit on the branch; the commit that its gates passed on
--     commits, reverted                  all that it has made there, unless that is just `commit`; those that a drop took out
--     landed_checks                      JSON: the checks that those before its present work have changed
--     merged_by_rule                     JSON: the files that a rule merged on its way there
--     memory                             the namespace that its pending facts are for
--     additions                          JSON: the workstreams and fields that the run gains when it is done
--     saved:NAME                         what an attempt leaves for the next, such as a recipe's finished steps
--     saved:changed_checks               JSON: the checks that its work changes, with a second agent's approval
--   run:R:facts:W                zset    the facts that it learned, by time
--   run:R:events                 stream  all that happened: kind, ws, text, state, code, attempt, trial, works
--   run:R:states                 stream  the same entries under the same ids, without what agents and commands printed
--   run:R:changes                hash    the token of each change -> how many workstreams it opened
--   run:R:memos                  hash    what clients remember with the run, such as which review threads it has taken up
--   run:R:answering              string  the turn of the client that is answering review threads. It expires
--   run:R:warnings               set     the warnings that have been given
--   run:R:declined               set     the workers that have met a field of this run that they do not know
--   run:R:choices                set     the choices of its workstreams
--   run:R:pauses                 set     P that it has met
--   run:R:bundles                hash    commit -> the blob of its git bundle
--   run:R:files                  hash    "SOURCE/PATH" -> the blob of a file of workspace.copy
--   run:R:signed                 hash    commit -> its signed twin
--   run:R:gate_runs              list    JSON: PastGateRun
--   run:R:gate_runs:green        hash    tree, gate and setup -> the place in that list of a trial's green run
--   run:R:gate_runs:red          hash    the same for a red one, until a retry
--   run:R:gate_runs:seconds      hash    "green GATE" or "red GATE" -> its longest such run
--   run:R:gate_runs:blamed       hash    W -> the places of those that were red with its work: it went back, or they flaked
--
-- BRANCHES
--   run:R:branch:N               hash
--     branch, head, head_gates           JSON: Branch; its last commit, once work has landed; JSON: the gates that passed
--     synced                             the last base that has been merged into it
--     token, worker, crashes             its lease; how many workers in a row were lost while they had it
--     alerts, reported                   how often its queue has changed; the token of the last trial that was added
--     tried, tried:WORKER                how many workers could not land here; a flag for each
--     tried_by_backend                   flag: one of them serves its backend
--     backend, declined:WORKER           the B that its trials count for; flag: that worker cannot read what waits
--     active, trial_ms                   how many of its workstreams may yet change it; how long its last green trial took
--     red_base, began_green              the places of the gate runs that are red on its head; flag: its base was green
--     green_at, rejected_signs           when a gate was last green; JSON: a first failure -> the last W that went back for it
--     stopped, findings                  flag: a gate cannot run on its base; JSON: what `check --gate` has found
--     publish, published, delivery       flag: a worker is to push; the head that it pushed; JSON: BranchResult
--   run:R:branch:N:waiting       zset    W to land, by time
--   run:R:branch:N:contested     hash    W under repair -> JSON: the files that it had conflicts in
--   run:R:branch:N:gates         set     the gates that have been green on its head, as Gate stores them
--   run:R:branch:N:contested_gates  set  those that have been red with several works
--   run:R:branch:N:base_gates    hash    "gate:GATE" or "sample" -> JSON: BaseGate, until it has been green
--   run:R:branch:N:trials        zset    T that the planner has use for
--   branches:due                 zset    "R N", by when a worker is to look at its merge queue
--
-- TRIALS. T is the number of one.
--   run:R:trial:T                hash
--     branch, plan, works                N; JSON: TrialPlan; each W in it that has not landed
--     commit, has_bundle                 what it tries; flag: that is no work's own commit, and no head
--     gate_set, careful                  a name for its gates; flag: it runs beside none that it may collide with
--     state, score                       waiting, running, green or red; its place among those that wait
--     planned, offered, started          three times: the last two are anew for each worker
--     excuses                            how often it was given back for a fault of its machine
--     token, worker, stop, crashes       its lease; why it has to stop; how many workers were lost with it
--     tried, tried:WORKER                how many workers failed at it, perhaps for their own want; a flag for each
--     tried_by_backend, source           flag: one of them serves its branch's backend; the key of its repository
--     command, reported, place           what runs now; the token of its last gate run, and that one's place
--     beside_same, beside_other          flags: at the same time there ran the same gates, or other ones
--     failure, suspects                  JSON: TrialFailure; its `works` when it ended
--   run:R:trials:waiting         zset    T, the next to start first
--   run:R:trials:bundles         hash    commit -> the blob of its git bundle
--   run:R:trials:uses            hash    commit -> how many trials need that
--   run:R:gate_slots             hash    "trial T" or "ws W" -> JSON: its gate_set, careful and source
--   run:R:side_by_side           set     each gate_set that is known not to collide with itself
--   run:R:flaky_signs            set     the line of the first failure of each flake
--   gating                       set     R with a trial that waits or runs
--
-- BLOBS. OWNER is run:R, or repo:SOURCE for what outlasts a run: the bundles of bases, and Git LFS files.
--   OWNER:blob:NAME              list    the content, in chunks. It expires unless something names it
--   OWNER:upload:TOKEN           list    the chunks of a blob that is on its way
--   run:R:blobs                  hash    NAME -> how many fields name it
--   repos                        set     each SOURCE that has blobs
--   repo:SOURCE:catalog          hash    NAME -> JSON: needs (other NAMEs), sent (a time), and as in RepositoryBlob
--   repo:SOURCE:holders          hash    R -> the NAMEs that were sent for it
--   repo:SOURCE:senders          zset    a token for each client that is sending, by when it counts as gone
--   repo:SOURCE:unneeded         hash    NAME -> since when no run has needed it
--
-- WORK TO DO
--   ready:B                      set     R with work for any worker of B
--   ready:B:R                    zset    W, best first
--   celery:QUEUE                 list    wake-ups, for queue B, or B@R where R has a worker of its own
--   leases                       zset    "R ws W", "R trial T" and "R branch N", by expiry
--   tokens                       hash    the token of a running attempt or trial -> "R W" or "R T"
--   questions                    zset    "R W", by the time that their question lapses
--   served                       zset    B, by when the last standing worker for it expires
--   failover                     set     running R in which a workstream has several backends
--   caps                         hash    B -> the most attempts at once
--   tally                        hash    "B WHAT" -> ready and running now; and ever: tokens, cost, unpriced,
--                                        outcome:NAME, and the histograms wait:N and run:N with their sums wait_s, run_s
--
-- PAUSES. P is ACCOUNT, ACCOUNT/MODEL or ACCOUNT@WORKER.
--   pauses                       zset    P, by its end
--   pauses:about                 hash    P -> JSON: backend, code, text, probe_at, is_final
--   answers                      hash    ACCOUNT/MODEL -> when it last answered; only for an hour after an outage
--
-- WORKERS
--   workers                      hash    name -> JSON: WorkerInfo
--   workers:alive                zset    name, by when it counts as lost
--   workers:draining             set     the names that are to leave
--   workers:slots                hash    name -> the slots that it has been asked to have
--   payers:WORKER                hash    "B CHOICE" -> "ACCOUNT MODEL", two digests: who pays for such work there
--   signals:WORKER               channel "look at your leases now"
--   upkeep                       hash    ticked (the last heartbeat of any worker), reap_after, wakeups (a count),
--                                        routes (the backends that were served and paused then), full (0 or 1)
--
-- FACTS. M is a namespace. What a workstream learns is pending in the namespace "@R/W" until that workstream is done.
--   facts:log:M                  stream  fact (JSON: Fact), then an embedder's name and its vector, if any; or forget
--                                        (an id). A fact has one entry: a merge deletes it and appends another
--   facts:ids:M                  hash    a fact's id -> its entry
--
-- FORMAT (see upgrade.py)
--   workers:expiry, claims       string  "2". Format 1 has other types there, so its workers and clients can do nothing
--   upgrading                    string  a lock

local PREFIX = 'inspan:1:'
local call = redis.call
local clock = call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local function key(...) return PREFIX .. table.concat({...}, ':') end
local function run_key(run, ...) return key('run', run, ...) end
local function ws_key(run, id) return run_key(run, 'ws', id) end
local function branch_key(run, branch, ...) return run_key(run, 'branch', branch, ...) end

local function exists(name) return call('EXISTS', name) == 1 end
local function get(hash, field) return call('HGET', hash, field) or nil end
local function number(hash, field) return tonumber(get(hash, field)) or 0 end
local function first_of(zset) return call('ZRANGE', zset, 0, 0)[1] end
local function score_of(zset, member) return tonumber(call('ZSCORE', zset, member)) or 0 end
local function due_in(zset) return call('ZRANGEBYSCORE', zset, '-inf', now) end

-- The named fields of a hash, as a table without the missing ones.
local function read(hash, ...)
  local fields, found = {...}, {}
  for index, value in ipairs(call('HMGET', hash, ...)) do
    if value then found[fields[index]] = value end
  end
  return found
end

-- Set the fields of a hash from a table; false deletes one.
local function write(hash, fields)
  local set, unset = {}, {}
  for field, value in pairs(fields) do
    if value == false then
      table.insert(unset, field)
    else
      table.insert(set, field)
      table.insert(set, value)
    end
  end
  if #set > 0 then call('HSET', hash, unpack(set)) end
  if #unset > 0 then call('HDEL', hash, unpack(unset)) end
end

local function words(text) return string.gmatch(text or '', '%S+') end

local function has_word(text, word) return string.find(' ' .. (text or '') .. ' ', ' ' .. word .. ' ', 1, true) ~= nil end

local function set_of(list)
  local set = {}
  for _, item in ipairs(list) do set[item] = true end
  return set
end

local function all_ids(run) return call('LRANGE', run_key(run, 'ids'), 0, -1) end
local function branch_count(run) return number(run_key(run), 'branches') end
