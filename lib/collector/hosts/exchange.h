/* One request and its reply, whatever carries them. A transport makes it, and requests.h acts on it. */
#pragma once

#include "wire/request.h"

struct dfp_exchange {
    struct dfp_request request;
    struct ucred peer;      /* who asks: never taken from the request */
    struct dfp_reply reply; /* zeroed at first */
    /* Sends the reply and frees the exchange. It is called once, maybe much later, and must not wait. */
    void (*finish)(struct dfp_exchange *exchange);
};
