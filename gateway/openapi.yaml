openapi: 3.0.3
info:
  title: Tidemark
  version: "1"
  description: |
    A durable, time-ordered log store. A chronicle contains stories, and a story contains events.
    An unknown or repeated query parameter is an error. In a parameter's name, `_` and `-` are the same.
  license: {name: Apache 2.0, url: "https://www.apache.org/licenses/LICENSE-2.0"}
servers:
  - url: /
security:
  - token: []

paths:
  /v1/chronicles/{chronicle}/stories/{story}/events:
    parameters: &story
      - $ref: "#/components/parameters/chronicle"
      - $ref: "#/components/parameters/story"
    post:
      operationId: append
      summary: Store each line of the body as an event
      description: Makes the chronicle and story if they are new, and answers when every event is durable.
      parameters:
        - {name: format, in: query, schema: {type: string, enum: [lines, jsonl, csv, events, frames], default: lines}}
        - {name: time-field, in: query, description: "Take each time from fields N or N-M, split at white space and counted from 1.", schema: {type: string}}
        - {name: time-regex, in: query, description: Take each time from the first group of this RE2 pattern., schema: {type: string, maxLength: 4096}}
        - {name: time-key, in: query, description: "Take each time from this JSON key or CSV column, or from several, as in Date,Time.", schema: {type: string}}
        - {name: time-format, in: query, description: "auto, unix, unixms, unixus, unixns, syslog or a strftime pattern.", schema: {type: string}}
        - {name: year, in: query, description: "That of the first line, if times have none.", schema: {type: integer}}
        - $ref: "#/components/parameters/tz"
        - {name: delimiter, in: query, description: "The character between CSV fields, or tab.", schema: {type: string}}
        - {name: on-bad-time, in: query, schema: {type: string, enum: [stop, previous, skip], default: stop}}
        - {name: multiline, in: query, description: "Begin an event at each line in which this RE2 pattern is found, and add the other lines to it.", schema: {type: string, maxLength: 4096}}
        - {name: Idempotency-Key, in: header, description: "Names a load, of which each line is stored once however often it is sent.", schema: {type: string}}
        - {name: id, in: query, description: In place of Idempotency-Key., schema: {type: string}}
        - {name: first_line, in: query, description: "The number of the body's first line within the load; 1 by default.", schema: {type: integer, format: int64, minimum: 1, maximum: 4294967295}}
        - {name: dry-run, in: query, description: "Store nothing, and report what would be.", schema: {type: boolean}}
        - {name: retry-for, in: query, description: "How long to ride out an outage of the cluster, from 1s to the default, 1m.", schema: {type: string}}
        - {name: Content-Encoding, in: header, schema: {type: string, enum: [identity, gzip, zstd]}}
      requestBody:
        description: Any type but multipart. It may be a gzip, zstd, xz, bzip2 or tar file.
        content:
          "*/*": {schema: {type: string, format: binary}}
      responses:
        "200":
          description: Every event is durable, unless this is a dry run.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Appended"}}
        default: &error {$ref: "#/components/responses/Error"}
    get:
      operationId: replayStory
      summary: Stream a story's events in time order
      parameters:
        - &since {$ref: "#/components/parameters/since"}
        - &until {$ref: "#/components/parameters/until"}
        - &grep {$ref: "#/components/parameters/grep"}
        - &exclude {$ref: "#/components/parameters/exclude"}
        - &ignoreCase {$ref: "#/components/parameters/ignoreCase"}
        - &words {$ref: "#/components/parameters/words"}
        - &where {$ref: "#/components/parameters/where"}
        - &severity {$ref: "#/components/parameters/severity"}
        - &afterContext {$ref: "#/components/parameters/afterContext"}
        - &beforeContext {$ref: "#/components/parameters/beforeContext"}
        - &context {$ref: "#/components/parameters/context"}
        - &fields {$ref: "#/components/parameters/fields"}
        - &newest {$ref: "#/components/parameters/newest"}
        - &follow {$ref: "#/components/parameters/follow"}
        - &format {$ref: "#/components/parameters/format"}
        - &tz {$ref: "#/components/parameters/tz"}
        - &exact {$ref: "#/components/parameters/exact"}
        - &state {$ref: "#/components/parameters/state"}
      responses: &events
        "200": {$ref: "#/components/responses/Events"}
        default: *error

  /v1/chronicles/{chronicle}/events:
    parameters: &chronicle
      - $ref: "#/components/parameters/chronicle"
    get:
      operationId: replayChronicle
      summary: Stream the events of several stories, merged in time order
      description: Without story or match, those are all that the chronicle has at the start.
      parameters:
        - &stories {name: story, in: query, description: May be repeated., schema: {type: array, items: {type: string}}}
        - &match {name: match, in: query, description: "Take the stories whose names fit one of these patterns of *, ? and [a-z], or lists of hosts such as cn[001-004,017].", schema: {type: array, items: {type: string}}}
        - *since
        - *until
        - *grep
        - *exclude
        - *ignoreCase
        - *words
        - *where
        - *severity
        - *afterContext
        - *beforeContext
        - *context
        - *fields
        - *newest
        - *follow
        - *format
        - *tz
        - *exact
        - *state
      responses: *events

  /v1/chronicles/{chronicle}/changes:
    parameters: *chronicle
    get:
      operationId: getChanges
      summary: Stream the events that are new to a cursor
      description: The chronicle need not exist. since and n apply only without a cursor.
      parameters:
        - {name: cursor, in: query, description: That of the last batch. Without one the stream begins with all events., schema: {type: string}}
        - *stories
        - *match
        - *since
        - *until
        - *grep
        - *exclude
        - *ignoreCase
        - *words
        - *where
        - *severity
        - *afterContext
        - *beforeContext
        - *context
        - *fields
        - *newest
        - *follow
        - *tz
      responses: &changes
        "200":
          description: >-
            A line for each event, as in a replay. After each batch comes a line with its cursor, state and reasons, and lost and current where
            those are true. The last line has a state and no cursor. A line comes at least every five seconds.
          content:
            application/x-ndjson: {schema: {type: string}}
        default: *error
    post:
      operationId: postChanges
      summary: The same, for a cursor that may be too long for a URL
      parameters:
        - *stories
        - *match
        - *since
        - *until
        - *grep
        - *exclude
        - *ignoreCase
        - *words
        - *where
        - *severity
        - *afterContext
        - *beforeContext
        - *context
        - *fields
        - *newest
        - *follow
        - *tz
      requestBody:
        description: The cursor, or nothing.
        content:
          text/plain: {schema: {type: string, maxLength: 65536}}
      responses: *changes

  /v1/chronicles/{chronicle}/count:
    parameters: *chronicle
    get:
      operationId: count
      summary: Count events, by field and by time
      parameters:
        - *stories
        - *match
        - *since
        - *until
        - *grep
        - *exclude
        - *ignoreCase
        - *words
        - *where
        - *severity
        - &by {name: by, in: query, description: Count apart each value of these fields., schema: {type: array, maxItems: 16, items: {type: string}}}
        - &every {name: every, in: query, description: "Count apart each period of this length, such as 5m or 1d.", schema: {type: string}}
        - &top {name: top, in: query, description: Keep only so many of the values with the most events., schema: {type: integer, minimum: 0}}
        - *tz
        - &countState {name: state, in: query, description: "Answer a partial count with its rows and its state, and not with status 502.", schema: {type: boolean}}
        - {name: cursor, in: query, allowEmptyValue: true, description: "Count only what is new to this cursor, or if it is empty all, and answer with the next.", schema: {type: string}}
      responses: &counts
        "200":
          description: The rows in order of time, and then with the largest first.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Counts"}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: countChanges
      summary: Count the events that are new to a cursor
      parameters:
        - *stories
        - *match
        - *since
        - *until
        - *grep
        - *exclude
        - *ignoreCase
        - *words
        - *where
        - *severity
        - *by
        - *every
        - *top
        - *tz
        - *countState
      requestBody:
        description: The cursor, or nothing.
        content:
          text/plain: {schema: {type: string, maxLength: 65536}}
      responses: *counts

  /v1/chronicles:
    get:
      operationId: listChronicles
      summary: List the chronicles
      responses:
        "200":
          description: Their names, sorted.
          content:
            application/json:
              schema: {type: object, required: [chronicles], properties: {chronicles: &strings {type: array, items: {type: string}}}}
        default: *error

  /v1/chronicles/{chronicle}/stories:
    parameters: *chronicle
    get:
      operationId: listStories
      summary: List a chronicle's stories
      responses:
        "200":
          description: Their names, sorted.
          content:
            application/json:
              schema: {type: object, required: [stories], properties: {stories: *strings}}
        default: *error

  /v1/chronicles/{chronicle}:
    parameters: *chronicle
    put:
      operationId: createChronicle
      summary: Make an empty chronicle
      responses: &created
        "200": {$ref: "#/components/responses/Created"}
        "201": {$ref: "#/components/responses/Created"}
        default: *error
    delete:
      operationId: destroyChronicle
      summary: Delete a chronicle with all its stories
      parameters: &force
        - {name: force, in: query, description: Destroy stories that clients are appending to., schema: {type: boolean}}
      responses: &done
        "204": {description: Done.}
        default: *error

  /v1/chronicles/{chronicle}/stories/{story}:
    parameters: *story
    put: {operationId: createStory, summary: "Make an empty story, and its chronicle if need be", responses: *created}
    delete: {operationId: destroyStory, summary: Delete a story with all its events, parameters: *force, responses: *done}

  /v1/chronicles/{chronicle}/attributes:
    parameters: *chronicle
    get:
      operationId: listAttributes
      summary: Get the notes that a chronicle's users have given it
      responses:
        "200":
          description: The values, by key.
          content:
            application/json:
              schema: {type: object, required: [attributes], properties: {attributes: {type: object, additionalProperties: {type: string}}}}
        default: *error
  /v1/chronicles/{chronicle}/attributes/{key}:
    parameters:
      - {name: chronicle, in: path, required: true, schema: {type: string}}
      - {name: key, in: path, required: true, schema: {type: string, maxLength: 255}}
    put:
      operationId: setAttribute
      summary: Set an attribute to the body, or remove it if that is empty
      requestBody: {content: {text/plain: {schema: {type: string}}}}
      responses: *done

  /v1/flush:
    post: {operationId: flush, summary: Wait until all acknowledged events are in the archive, responses: *done}
  /v1/chronicles/{chronicle}/flush:
    parameters: *chronicle
    post: {operationId: flushChronicle, summary: Flush one chronicle, responses: *done}
  /v1/chronicles/{chronicle}/stories/{story}/flush:
    parameters: *story
    post: {operationId: flushStory, summary: Flush one story, responses: *done}

  /v1/status:
    get:
      operationId: status
      summary: Show each member, what it keeps and what is failing
      responses:
        "200":
          description: What `tidemark status -o json` prints.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Status"}}
        default: *error

  /v1/proof:
    get:
      operationId: prove
      summary: Have the listener prove that it knows a token, before the token is sent
      description: |
        For clients without TLS, on a machine where another user may have the port. Send the token only on the same connection,
        and only if the place is the one that you work out yourself. Below, sign(TEXT) is the HMAC-SHA-256 of TEXT under the token, in lower-case hex.
      security: []
      parameters:
        - {name: Tidemark-Challenge, in: header, required: true, description: "`NUMBER NONCE sign(tidemark challenge NONCE)`. The number is a minted token's, or 0.", schema: {type: string}}
      responses:
        "204":
          description: The connection stays open.
          headers:
            Tidemark-Place: {description: "`sign(tidemark place HOSTNAME GATEWAY_IP GATEWAY_PORT CLIENT_IP CLIENT_PORT)`, or `tls`.", schema: {type: string}}
            Tidemark-Proof: {required: true, description: "`sign(tidemark gateway NONCE PLACE)`, or `none` from a gateway without tokens.", schema: {type: string}}
        default: *error

  /v1/pass:
    post:
      operationId: pass
      summary: Get a pass, which a browser keeps in place of the token
      responses:
        "200":
          description: A bearer token with the caller's rights, for this gateway alone and until it stops.
          content:
            application/json: {schema: {type: object, required: [pass], properties: {pass: {type: string}}}}
        default: *error

  /v1/histogram:
    get:
      operationId: histogram
      tags: [web page]
      summary: Count events over time
      description: Replays the whole range, and stops if the caller leaves. Without story or match it takes all stories.
      parameters:
        - &inChronicle {name: chronicle, in: query, required: true, schema: {type: string}}
        - *stories
        - *match
        - *since
        - *until
        - *grep
        - *exclude
        - *ignoreCase
        - *words
        - *where
        - *severity
      responses:
        "200":
          description: The counts, which are too low if the state is partial or failed.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Histogram"}}
        default: *error

  /v1/page:
    get:
      operationId: page
      tags: [web page]
      summary: Get up to 200 events of a range, by default the newest
      parameters:
        - *inChronicle
        - *stories
        - *match
        - *since
        - *until
        - *grep
        - *exclude
        - *ignoreCase
        - *words
        - *where
        - *severity
        - {name: before, in: query, description: "A page's older, for the page before it.", schema: {type: string}}
        - {name: after, in: query, allowEmptyValue: true, description: "A page's newer, for the next; or empty, for the oldest.", schema: {type: string}}
        - {name: around, in: query, description: "An event's cursor, which is TIME_NS.CLIENT.INDEX_STORY, for a page with that event in the middle.", schema: {type: string}}
        - {name: mark, in: query, description: "A pattern whose matches are given as those of grep are, but which chooses no events.", schema: {type: string}}
      responses:
        "200":
          description: The events in time order, of which some may be missing if the state is partial or failed.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Page"}}
        default: *error

  /v1/page/{chronicle}/changes:
    parameters: *chronicle
    post:
      operationId: pageChanges
      tags: [web page]
      summary: Get changes whose events are as on a page, with their matches and at most 8 KiB of their payloads
      parameters:
        - *stories
        - *match
        - *since
        - *until
        - *grep
        - *exclude
        - *ignoreCase
        - *words
        - *where
        - *severity
        - *newest
        - *follow
        - *tz
      requestBody:
        description: The cursor, or nothing.
        content:
          text/plain: {schema: {type: string, maxLength: 65536}}
      responses: *changes

  /v1/range:
    get:
      operationId: range
      tags: [web page]
      summary: Spell out the times that a range such as 15m has now
      parameters: [*since, *until]
      responses:
        "200":
          description: The range. A time that does not depend on when it is read stays as it was given.
          content:
            application/json: {schema: {type: object, additionalProperties: false, properties: {since: {type: string}, until: {type: string}}}}
        default: *error

  /v1/logs:
    post:
      operationId: exportLogs
      tags: [OTLP]
      summary: Store OpenTelemetry log records
      externalDocs: {url: "https://opentelemetry.io/docs/specs/otlp/#otlphttp"}
      requestBody:
        description: An ExportLogsServiceRequest.
        content: &otlp
          application/x-protobuf: {schema: {type: string, format: binary}}
          application/json: {schema: {type: object}}
      responses:
        "200": {description: An ExportLogsServiceResponse., content: *otlp}
        default: {description: A google.rpc.Status., content: *otlp}

  /v1/openapi.yaml:
    get:
      operationId: describe
      summary: This file
      security: []
      responses:
        "200":
          description: The description.
          content:
            application/yaml: {schema: {type: object}}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: The token may also be the password of the scheme Basic.}

  parameters:
    chronicle: {name: chronicle, in: path, required: true, schema: {type: string}}
    story: {name: story, in: path, required: true, schema: {type: string}}
    since: {name: since, in: query, description: "RFC 3339, a date, a Unix time, now, today, yesterday, a clock such as 10:00, or an age such as 15m or 2 hours ago.", schema: {type: string}}
    until: {name: until, in: query, description: The range ends just before this time., schema: {type: string}}
    grep: {name: grep, in: query, description: Take only the events in which each of these RE2 patterns is found., schema: &texts {type: array, items: {type: string, maxLength: 4096}}}
    exclude: {name: exclude, in: query, description: Leave out the events in which one of these patterns is found., schema: *texts}
    ignoreCase: {name: ignore-case, in: query, description: Let grep and exclude match in any case., schema: {type: boolean}}
    words: {name: word-regexp, in: query, description: Let grep and exclude match only whole words., schema: {type: boolean}}
    where: {name: where, in: query, description: "Conditions such as job=7 that must all hold. The operators are = != =~ !~ < <= > >=.", schema: *texts}
    severity: {name: severity, in: query, description: "Take only the events of this severity or worse, such as warning or err.", schema: {type: string}}
    afterContext: {name: after-context, in: query, description: Add so many events of its story after each match., schema: &around {type: integer, minimum: 0, maximum: 10000}}
    beforeContext: {name: before-context, in: query, description: Add so many before each match., schema: *around}
    context: {name: context, in: query, description: Add so many on each side., schema: *around}
    fields: {name: fields, in: query, description: "Give only the time and these fields of each event, in place of an Event.", schema: *texts}
    newest: {name: "n", in: query, description: "Take only the newest so many, oldest first.", schema: {type: integer, minimum: 0}}
    follow: {name: follow, in: query, description: Go on with new events. None that is appended after the header has come is missed., schema: {type: boolean}}
    format: {name: format, in: query, schema: {type: string, enum: [text, raw, csv, json], default: text}}
    tz: {name: tz, in: query, description: "The zone of times, such as Europe/Paris; UTC by default.", schema: {type: string}}
    exact: {name: exact, in: query, description: "In text and CSV, keep every byte, though a terminal or spreadsheet may run it.", schema: {type: boolean}}
    state: {name: state, in: query, description: "End with a line that is a State, in place of breaking the answer off.", schema: {type: boolean}}

  responses:
    Events:
      description: |
        The events, one a line. Without state, an answer that is partial or fails is broken off.
        One that ends has the trailer Tidemark-State.
      content:
        text/plain: &text {schema: {type: string}}
        text/csv: *text
        application/octet-stream: {schema: {type: string, format: binary}}
        application/x-ndjson:
          schema:
            description: Each line.
            oneOf:
              - $ref: "#/components/schemas/Event"
              - $ref: "#/components/schemas/State"
    Created:
      description: It is new (201), or was there already (200).
      content:
        application/json:
          schema: {type: object, required: [created], properties: {created: {type: boolean}}}
    Error:
      description: After 429, 502, 503 and 504 the request may be sent again. The others are final.
      headers:
        Retry-After: {schema: {type: integer}}
      content:
        application/json: {schema: {$ref: "#/components/schemas/Error"}}

  schemas:
    Event:
      type: object
      additionalProperties: false
      required: [time, story, client, index]
      properties:
        time: &time {type: string, format: date-time}
        story: {type: string}
        client: {type: string, description: A number of 64 bits.}
        index: &count {type: integer, format: int64, minimum: 0}
        data: {type: string}
        data_base64: {type: string, format: byte, description: In place of data if that is not UTF-8.}
        context: {type: boolean, description: "True if the event does not match, and is there as the context of one that does."}
    State:
      type: object
      additionalProperties: false
      required: [state, reasons]
      properties:
        state: &outcome {type: string, enum: [complete, degraded, partial, failed]}
        reasons: *strings
        code: &code {type: integer, description: "ChronoLog's number for the error, or one below -200."}
    Counts:
      type: object
      additionalProperties: false
      required: [rows, state, reasons]
      properties:
        rows:
          type: array
          maxItems: 100000
          items:
            type: object
            description: It has a member for each field of by, which is empty where the events lack the field. One named time or count is by.time or by.count.
            required: [count]
            properties:
              time: {type: string, format: date-time, description: "With every, when the period begins."}
              count: *count
            additionalProperties: {type: string}
        state: *outcome
        reasons: *strings
        cursor: {type: string, description: "In a count by cursor, the one after these events."}
    Histogram:
      type: object
      additionalProperties: false
      required: [events, start, width_ns, counts, stories, busiest, state, reasons]
      properties:
        events: *count
        first: {type: string, format: date-time, description: "The oldest event's time, if there is one."}
        last: {type: string, format: date-time, description: The newest event's.}
        start: {type: string, format: date-time, description: "Where the first bar begins, a multiple of the width since 1970."}
        width_ns: {type: string, description: A number of 64 bits.}
        counts: {type: array, maxItems: 240, items: *count, description: "The bars span the range, or where that is open the events. After an age they reach to now."}
        stories: {type: integer, description: How many have events that were counted.}
        busiest:
          type: array
          maxItems: 6
          items: {type: object, required: [story, events], properties: {story: {type: string}, events: *count}}
        state: *outcome
        reasons: *strings
    Page:
      type: object
      additionalProperties: false
      required: [events, state, reasons]
      properties:
        events:
          type: array
          maxItems: 200
          items:
            type: object
            description: An Event, with at most the first 8 KiB of its payload.
            additionalProperties: false
            required: [time, story, client, index, bytes]
            properties:
              time: *time
              story: {type: string}
              client: {type: string}
              index: *count
              data: {type: string}
              data_base64: {type: string, format: byte}
              bytes: {type: integer, description: The size of the whole payload.}
              matches: &matches {type: array, maxItems: 16, items: {type: array, items: *count}, description: "Where grep is found, as pairs of offsets in bytes."}
              excerpt:
                type: object
                description: The bytes round the first match, if that is far from the start.
                additionalProperties: false
                properties: {offset: *count, data: {type: string}, data_base64: {type: string, format: byte}, matches: *matches}
        fields:
          type: array
          maxItems: 50
          description: The commonest fields of these events, with their five commonest values.
          items:
            type: object
            required: [name, events, distinct, top]
            properties:
              name: {type: string}
              events: *count
              distinct: *count
              top: {type: array, items: {type: object, required: [value, events], properties: {value: {type: string}, events: *count}}}
        older: {type: string, description: "A cursor, unless the page is known to be the first."}
        newer: {type: string, description: "A cursor, unless the page is known to be the last."}
        state: *outcome
        reasons: *strings
    Appended:
      type: object
      additionalProperties: false
      required: [events]
      properties:
        events: *count
        notes: {type: array, items: {type: string}, description: What was passed over or assumed.}
        dry_run: {type: boolean, description: Only a dry run has this and the rest.}
        oldest: *time
        newest: *time
        bad_lines: *count
        faults: {type: array, items: {type: string}, description: Those of the first 20 bad lines.}
    Error:
      type: object
      additionalProperties: false
      required: [error, code]
      properties:
        error: {type: string, description: The cause and the next step.}
        code: *code
        cause: {type: string, description: "Of a failed append, the error without what was stored or what to send next."}
        events: {type: integer, format: int64, description: "Of a failed append, how many of the first events are durable."}
        expired: {type: integer, format: int64, description: "How many more among the first were older than the story's retention, and were refused. The append goes on past such lines."}
        durable_line: {type: integer, format: int64, description: "The line of the body on which the last of those ends, or 0."}
        more_may_be_stored: {type: boolean}
    Status:
      type: object
      required: [at_risk, risks, members]
      properties:
        at_risk: {type: boolean}
        risks: *strings
        members:
          type: array
          items:
            type: object
            required: [role, address, state, held_bytes, watermark_lag_secs]
            properties:
              role: {type: string, enum: [visor, keeper, grapher, player]}
              id: {type: string}
              address: {type: string}
              state: {type: string, enum: [ok, failing, down, draining, drained, forgotten]}
              problem: {type: string}
              held_bytes: *count
              watermark_lag_secs: {type: number}
        stores: {type: array, items: {type: object}, description: Only where the archive is in stores.}
        repair:
          type: object
          description: Only where the archive is in stores.
          properties:
            queues: {type: array, items: *count, description: The objects in queues 1 to 9.}
            missing: *count
            endangered: *count
