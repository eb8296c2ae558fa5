-- The job's own tables, for PostgreSQL.

CREATE TABLE watches (
    id           uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    deal_id      text NOT NULL,
    -- When it was registered, or the deal's last activity since.
    quiet_since  timestamptz NOT NULL DEFAULT now(),
    -- False once the CRM's list lacks the deal. It is then looked at without waiting for a due date.
    is_listed    boolean NOT NULL DEFAULT true,
    closed_at    timestamptz,
    close_reason text CHECK (close_reason IN ('won', 'lost', 'deleted', 'out of scope', 'exhausted')),
    CHECK ((closed_at IS NULL) = (close_reason IS NULL))
);

-- A deal that returns to the scope gets a new watch. One that was given up on does not.
CREATE UNIQUE INDEX one_watch_per_deal ON watches (deal_id)
    WHERE closed_at IS NULL OR close_reason = 'exhausted';

CREATE TABLE steps (
    -- This is the task's once-key. A serial would repeat old keys after the tables are made anew.
    id       uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    watch_id uuid NOT NULL REFERENCES watches ON DELETE CASCADE,
    number   integer NOT NULL,
    due_on   date NOT NULL,
    task_id  text,
    UNIQUE (watch_id, number)
);
