asyncapi: 3.0.0
info:
  title: Reaper
  version: "1"
  description: |
    The events that Reaper receives and the receipts that it sends, over NATS JetStream.
    If `nats.subject_prefix` is set, it and a dot come before each event's address, but not a receipt's.
    A file_id must be unique within its tenant, across tables.
    An event may also be the data of a CloudEvent. docs/events.md has the rules that a schema cannot state.
  license:
    name: Apache-2.0
defaultContentType: application/json

servers:
  local:
    host: 127.0.0.1:4222
    protocol: nats

channels:
  cleanup.abandoned:
    address: cleanup.abandoned
    messages:
      event: {name: cleanup.abandoned, payload: {$ref: ../events/schemas/cleanup.abandoned.json}}
  cleanup.expedited:
    address: cleanup.expedited
    messages:
      event: {name: cleanup.expedited, payload: {$ref: ../events/schemas/cleanup.expedited.json}}
  deletions.undone:
    address: deletions.undone
    messages:
      event: {name: deletions.undone, payload: {$ref: ../events/schemas/deletions.undone.json}}
  file.created:
    address: file.created
    messages:
      event: {name: file.created, payload: {$ref: ../events/schemas/file.created.json}}
  file.deleted:
    address: file.deleted
    messages:
      event: {name: file.deleted, payload: {$ref: ../events/schemas/file.deleted.json}}
  file.restored:
    address: file.restored
    messages:
      event: {name: file.restored, payload: {$ref: ../events/schemas/file.restored.json}}
  hold.placed:
    address: hold.placed
    messages:
      event: {name: hold.placed, payload: {$ref: ../events/schemas/hold.placed.json}}
  hold.released:
    address: hold.released
    messages:
      event: {name: hold.released, payload: {$ref: ../events/schemas/hold.released.json}}
  object.restored:
    address: object.restored
    messages:
      event: {name: object.restored, payload: {$ref: ../events/schemas/object.restored.json}}
  object.superseded:
    address: object.superseded
    description: With file_id, it also frees a former key and its derivatives from that file.
    messages:
      event: {name: object.superseded, payload: {$ref: ../events/schemas/object.superseded.json}}
  project.deleted:
    address: project.deleted
    messages:
      event: {name: project.deleted, payload: {$ref: ../events/schemas/project.deleted.json}}
  project.restored:
    address: project.restored
    messages:
      event: {name: project.restored, payload: {$ref: ../events/schemas/project.restored.json}}
  share.created:
    address: share.created
    messages:
      event: {name: share.created, payload: {$ref: ../events/schemas/share.created.json}}
  snapshot.expired:
    address: snapshot.expired
    messages:
      event: {name: snapshot.expired, payload: {$ref: ../events/schemas/snapshot.expired.json}}
  snapshot.restored:
    address: snapshot.restored
    messages:
      event: {name: snapshot.restored, payload: {$ref: ../events/schemas/snapshot.restored.json}}
  snapshot.taken:
    address: snapshot.taken
    messages:
      event: {name: snapshot.taken, payload: {$ref: ../events/schemas/snapshot.taken.json}}
  tenant.deleted:
    address: tenant.deleted
    messages:
      event: {name: tenant.deleted, payload: {$ref: ../events/schemas/tenant.deleted.json}}
  tenant.restored:
    address: tenant.restored
    messages:
      event: {name: tenant.restored, payload: {$ref: ../events/schemas/tenant.restored.json}}
  transcode.completed:
    address: transcode.completed
    messages:
      event: {name: transcode.completed, payload: {$ref: ../events/schemas/transcode.completed.json}}
  transcode.failed:
    address: transcode.failed
    messages:
      event: {name: transcode.failed, payload: {$ref: ../events/schemas/transcode.failed.json}}
  upload.abandoned:
    address: upload.abandoned
    messages:
      event: {name: upload.abandoned, payload: {$ref: ../events/schemas/upload.abandoned.json}}
  upload.started:
    address: upload.started
    messages:
      event: {name: upload.started, payload: {$ref: ../events/schemas/upload.started.json}}

  reaper.done.file.soft_deleted:
    address: reaper.done.file.soft_deleted
    description: A deletion took effect.
    messages:
      receipt: {$ref: "#/components/messages/receipt"}
  reaper.done.file.restored:
    address: reaper.done.file.restored
    description: A file is active again.
    messages:
      receipt: {$ref: "#/components/messages/receipt"}
  reaper.done.file.restore_refused:
    address: reaper.done.file.restore_refused
    description: A restore came too late, is timed before the deletion, or is for a file in a deleted project or tenant.
    messages:
      receipt: {$ref: "#/components/messages/receipt"}
  reaper.done.file.purged:
    address: reaper.done.file.purged
    description: A file's cleanup finished.
    messages:
      receipt: {$ref: "#/components/messages/receipt"}
  reaper.done.upload.cleaned:
    address: reaper.done.upload.cleaned
    description: An abandoned upload's cleanup finished.
    messages:
      receipt: {$ref: "#/components/messages/receipt"}
  reaper.done.transcode.cleaned:
    address: reaper.done.transcode.cleaned
    description: A failed transcode's cleanup finished.
    messages:
      receipt: {$ref: "#/components/messages/receipt"}
  reaper.done.object.purged:
    address: reaper.done.object.purged
    description: The cleanup of an object, or of what a file left, finished.
    messages:
      receipt: {$ref: "#/components/messages/receipt"}
  reaper.done.project.purged:
    address: reaper.done.project.purged
    description: Everything in a project is finished.
    messages:
      receipt: {$ref: "#/components/messages/receipt"}
  reaper.done.tenant.purged:
    address: reaper.done.tenant.purged
    description: Everything of a tenant is finished.
    messages:
      receipt: {$ref: "#/components/messages/receipt"}
  reaper.done.cleanup.abandoned:
    address: reaper.done.cleanup.abandoned
    description: An operator closed a cleanup, and its objects may remain.
    messages:
      receipt: {$ref: "#/components/messages/receipt"}

operations:
  cleanup.abandoned: {action: receive, channel: {$ref: "#/channels/cleanup.abandoned"}}
  cleanup.expedited: {action: receive, channel: {$ref: "#/channels/cleanup.expedited"}}
  deletions.undone: {action: receive, channel: {$ref: "#/channels/deletions.undone"}}
  file.created: {action: receive, channel: {$ref: "#/channels/file.created"}}
  file.deleted: {action: receive, channel: {$ref: "#/channels/file.deleted"}}
  file.restored: {action: receive, channel: {$ref: "#/channels/file.restored"}}
  hold.placed: {action: receive, channel: {$ref: "#/channels/hold.placed"}}
  hold.released: {action: receive, channel: {$ref: "#/channels/hold.released"}}
  object.restored: {action: receive, channel: {$ref: "#/channels/object.restored"}}
  object.superseded: {action: receive, channel: {$ref: "#/channels/object.superseded"}}
  project.deleted: {action: receive, channel: {$ref: "#/channels/project.deleted"}}
  project.restored: {action: receive, channel: {$ref: "#/channels/project.restored"}}
  share.created: {action: receive, channel: {$ref: "#/channels/share.created"}}
  snapshot.expired: {action: receive, channel: {$ref: "#/channels/snapshot.expired"}}
  snapshot.restored: {action: receive, channel: {$ref: "#/channels/snapshot.restored"}}
  snapshot.taken: {action: receive, channel: {$ref: "#/channels/snapshot.taken"}}
  tenant.deleted: {action: receive, channel: {$ref: "#/channels/tenant.deleted"}}
  tenant.restored: {action: receive, channel: {$ref: "#/channels/tenant.restored"}}
  transcode.completed: {action: receive, channel: {$ref: "#/channels/transcode.completed"}}
  transcode.failed: {action: receive, channel: {$ref: "#/channels/transcode.failed"}}
  upload.abandoned: {action: receive, channel: {$ref: "#/channels/upload.abandoned"}}
  upload.started: {action: receive, channel: {$ref: "#/channels/upload.started"}}

  reaper.done.file.soft_deleted: {action: send, channel: {$ref: "#/channels/reaper.done.file.soft_deleted"}}
  reaper.done.file.restored: {action: send, channel: {$ref: "#/channels/reaper.done.file.restored"}}
  reaper.done.file.restore_refused: {action: send, channel: {$ref: "#/channels/reaper.done.file.restore_refused"}}
  reaper.done.file.purged: {action: send, channel: {$ref: "#/channels/reaper.done.file.purged"}}
  reaper.done.upload.cleaned: {action: send, channel: {$ref: "#/channels/reaper.done.upload.cleaned"}}
  reaper.done.transcode.cleaned: {action: send, channel: {$ref: "#/channels/reaper.done.transcode.cleaned"}}
  reaper.done.object.purged: {action: send, channel: {$ref: "#/channels/reaper.done.object.purged"}}
  reaper.done.project.purged: {action: send, channel: {$ref: "#/channels/reaper.done.project.purged"}}
  reaper.done.tenant.purged: {action: send, channel: {$ref: "#/channels/reaper.done.tenant.purged"}}
  reaper.done.cleanup.abandoned: {action: send, channel: {$ref: "#/channels/reaper.done.cleanup.abandoned"}}

components:
  messages:
    receipt:
      name: receipt
      contentType: application/cloudevents+json
      payload: {$ref: ../events/schemas/receipts/receipt.json}
