/* The length of an x86_64 instruction, and where it sends control. Nothing else of it is decoded. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum dfp_flow {
    DFP_FLOW_ON,
    DFP_FLOW_RETURN,
    DFP_FLOW_CALL,          /* to `distance` */
    DFP_FLOW_JUMP,          /* to `distance`, perhaps on a condition */
    DFP_FLOW_INDIRECT_JUMP, /* a tail call, or a switch */
    DFP_FLOW_TABLE_JUMP,    /* an indirect jump that is marked as a switch's */
    DFP_FLOW_ADD,           /* of two registers, as comes just before a switch's jump in relocatable code */
};

struct dfp_instruction {
    uint32_t len; /* 0 when it is not one that we know, or is cut short */
    enum dfp_flow flow;
    int32_t distance; /* from its end */
};

struct dfp_instruction dfp_decode_instruction(const uint8_t *code, size_t len);
