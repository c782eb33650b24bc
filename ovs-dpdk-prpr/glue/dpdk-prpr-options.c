/* SPDX-License-Identifier: Apache-2.0 */

#include <config.h>
#include "dpdk-prpr-options.h"

#include <inttypes.h>
#include <string.h>

#include "prpr/engine.h"
#include "smap.h"
#include "util.h"

#define MODE_KEY "prpr"

const struct dpdk_prpr_options dpdk_prpr_default_options = {
    .mode = PRPR_MODE_OFF,
    .max_segments = PRPR_DEFAULT_SEGMENTS,
    .timeout_us = PRPR_DEFAULT_TIMEOUT_US,
    .irq_interval_us = PRPR_DEFAULT_IRQ_INTERVAL_US,
    .max_timeout_us = PRPR_DEFAULT_MAX_TIMEOUT_US,
    .queue_budget = 512,
    .port_budget = 2048,
};

static const char *const mode_names[] = {
    [PRPR_MODE_OFF] = "off",
    [PRPR_MODE_GUEST] = "guest",
    [PRPR_MODE_ON] = "on",
};

/* Held segments pin mbufs of the port that they came from.  This limit is a
 * quarter of the smallest mempool that such a port can have. */
#define MAX_BUDGET 4096

static const struct number {
    const char *key;
    size_t offset;
    uint32_t min, max;
} numbers[] = {
#define AT(MEMBER) offsetof(struct dpdk_prpr_options, MEMBER)
    { "prpr-max-segments", AT(max_segments), 1, PRPR_MAX_SEGMENTS },
    { "prpr-timeout-us", AT(timeout_us), 0, PRPR_MAX_TIMEOUT_US },
    { "prpr-irq-interval-us", AT(irq_interval_us), 0, PRPR_MAX_TIMEOUT_US },
    { "prpr-max-timeout-us", AT(max_timeout_us), 0, PRPR_MAX_TIMEOUT_US },
    { "prpr-queue-budget", AT(queue_budget), PRPR_MIN_BUDGET, MAX_BUDGET },
    { "prpr-port-budget", AT(port_budget), PRPR_MIN_BUDGET, MAX_BUDGET },
#undef AT
};

const char *
dpdk_prpr_mode_name(enum prpr_mode mode)
{
    return mode_names[mode];
}

static uint32_t
number_get(const struct number *number,
           const struct dpdk_prpr_options *options)
{
    uint32_t value;

    memcpy(&value, (const char *) options + number->offset, sizeof value);
    return value;
}

static char *
parse_number(const struct number *number, const char *text,
             struct dpdk_prpr_options *options)
{
    unsigned int value;

    if (!str_to_uint(text, 10, &value)
        || value < number->min || value > number->max) {
        return xasprintf("options:%s=%s is not a whole number from %"PRIu32
                         " to %"PRIu32,
                         number->key, text, number->min, number->max);
    }
    memcpy((char *) options + number->offset, &value, sizeof(uint32_t));
    return NULL;
}

static char *
parse_option(const char *key, const char *text,
             struct dpdk_prpr_options *options)
{
    if (!strcmp(key, MODE_KEY)) {
        for (size_t i = 0; i < ARRAY_SIZE(mode_names); i++) {
            if (!strcmp(text, mode_names[i])) {
                options->mode = i;
                return NULL;
            }
        }
        return xasprintf("options:%s=%s is not off, guest or on", key, text);
    }

    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
        if (!strcmp(key, numbers[i].key)) {
            return parse_number(&numbers[i], text, options);
        }
    }
    return xasprintf("options:%s is not a PRPR option", key);
}

/* Returns NULL on success, or a message that the caller must free. */
char *
dpdk_prpr_options_parse(const struct smap *args,
                        struct dpdk_prpr_options *options)
{
    const struct smap_node *node;

    *options = dpdk_prpr_default_options;
    SMAP_FOR_EACH (node, args) {
        if (!strncmp(node->key, MODE_KEY, strlen(MODE_KEY))) {
            char *error = parse_option(node->key, node->value, options);

            if (error) {
                return error;
            }
        }
    }
    return NULL;
}

/* Adds the options that differ from their defaults to 'args'. */
void
dpdk_prpr_options_format(const struct dpdk_prpr_options *options,
                         struct smap *args)
{
    if (options->mode != dpdk_prpr_default_options.mode) {
        smap_add(args, MODE_KEY, mode_names[options->mode]);
    }
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
        uint32_t value = number_get(&numbers[i], options);

        if (value != number_get(&numbers[i], &dpdk_prpr_default_options)) {
            smap_add_format(args, numbers[i].key, "%"PRIu32, value);
        }
    }
}

/* Returns how many segments each of a port's 'n_queues' queues may hold. */
uint32_t
dpdk_prpr_queue_budget(const struct dpdk_prpr_options *options, int n_queues)
{
    uint32_t share = options->port_budget / MAX(n_queues, 1);

    return MAX(MIN(options->queue_budget, share), PRPR_MIN_BUDGET);
}
