"""Notes in $ROOT/told whether each message verifies, as it came and altered."""

import json
import os

from serving import Handler, serve
from standardwebhooks import Webhook, WebhookVerificationError


class Receiver(Handler):
    def verifies(self, body):
        try:
            return bool(Webhook(os.environ["SUPERLOOP_WEBHOOK_SECRET"]).verify(body, dict(self.headers)))
        except WebhookVerificationError:
            return False

    def do_POST(self):
        body = self.body()
        told = {key: json.loads(body)[key] for key in ("type", "loop")}
        told |= {"genuine": self.verifies(body), "altered": self.verifies(body + b" ")}
        with open(f"{os.environ['ROOT']}/told", "a") as notes:
            print(json.dumps(told), file=notes)
        self.answer(204)


serve(Receiver)
