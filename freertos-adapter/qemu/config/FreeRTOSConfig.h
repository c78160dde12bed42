#pragma once

/* corepool-freertos needs these. */
#define configSUPPORT_STATIC_ALLOCATION 1
#define configTASK_NOTIFICATION_ARRAY_ENTRIES 2
#define configTICK_TYPE_WIDTH_IN_BITS TICK_TYPE_WIDTH_32_BITS
#define INCLUDE_xTaskGetCurrentTaskHandle 1

#define configCPU_CLOCK_HZ 25000000
#define configTICK_RATE_HZ 1000
#define configUSE_PREEMPTION 1
#define configMAX_PRIORITIES 8
#define configMAX_SYSCALL_INTERRUPT_PRIORITY 0x40
#define configMINIMAL_STACK_SIZE 128
#define configSUPPORT_DYNAMIC_ALLOCATION 0
#define configKERNEL_PROVIDED_STATIC_MEMORY 1
#define configUSE_IDLE_HOOK 1
#define configUSE_TICK_HOOK 0
#define configENABLE_MPU 0
#define INCLUDE_vTaskDelay 1
#define INCLUDE_vTaskSuspend 1

/* The tick count wraps 256 ms after the start. */
#define configINITIAL_TICK_COUNT 0xFFFFFF00u

#define configCHECK_FOR_STACK_OVERFLOW 2
#define INCLUDE_uxTaskGetStackHighWaterMark 1
void kernel_assertion_failed(int line);
#define configASSERT(holds) do { if (!(holds)) kernel_assertion_failed(__LINE__); } while (0)

/* The names that cortex-m-rt gives to the handlers, for the Cortex-M3 port and the Cortex-M0 port. */
#define vPortSVCHandler SVCall
#define xPortPendSVHandler PendSV
#define xPortSysTickHandler SysTick
#define SVC_Handler SVCall
#define PendSV_Handler PendSV
#define SysTick_Handler SysTick
